"""FreeDict's dictd files: an `.index` of offsets into the `.dict` or `.dict.dz` beside it."""

import string
from collections.abc import Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats.entries import Pair, alternatives
from bdnmt_jax.lexicon.formats.files import load_bytes, load_lines
from bdnmt_jax.text.lines import COMPRESSIONS, plain_name

_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_INDEX_ROW = regex.compile(r"([^\t]*)\t([A-Za-z0-9+/]{1,8})\t([A-Za-z0-9+/]{1,8})(?:\t.*)?")
_SENSE = regex.compile(r"\d+\. ")
_SENSE_NUMBERS = regex.compile(r"(?<!\S)\d+\.(?!\S)")
_REMARK = regex.compile(r"\s\s|\s*(?:see|Synonyms?|Note):")


def read(path: Path) -> Iterator[Pair]:
    """Reads the dictionary that either of its two files belongs to."""
    index, body = _beside(path, ".index"), _beside(path, ".dict")
    content = load_bytes(body)
    articles: dict[int, str] = {}  # By offset, since several keys may lead to one article.
    for number, line in enumerate(load_lines(index), 1):
        if not line.strip() or line.startswith(("00database", "00-database")):
            continue
        try:
            start, article = _look_up(line, content)
        except ValueError:
            raise UserError(
                f"{index}:{number}: the line does not point to UTF-8 text in {body.name}. "
                "Use both files as they were published."
            ) from None
        articles[start] = article
    for start in sorted(articles):
        yield from _pairs(articles[start])


def _beside(path: Path, suffix: str) -> Path:
    name = Path(plain_name(path)).stem + suffix
    for ending in ("", *COMPRESSIONS):
        if (candidate := path.with_name(name + ending)).exists():
            return candidate
    raise UserError(f"{path}: dictd needs both an index and a body. Put {name} beside it.")


def _look_up(line: str, content: bytes) -> tuple[int, str]:
    if not (row := _INDEX_ROW.fullmatch(line)):
        raise ValueError(line)
    start, length = (
        sum(_DIGITS.index(digit) * 64**place for place, digit in enumerate(reversed(number)))
        for number in row.group(2, 3)
    )
    # An article is whole lines. If not, the body has changed since it was indexed.
    if start + length > len(content) or content[max(start - 1, 0) : start] not in (b"", b"\n"):
        raise ValueError(line)
    return start, content[start : start + length].decode("utf-8")


def _pairs(article: str) -> list[Pair]:
    """Translations follow the headword or a sense's number. Other lines define or illustrate."""
    head, *lines = article.strip().split("\n")
    senses = [line for line in lines if _SENSE.match(line)] or lines[:1]
    return [
        (headword, translation)
        for headword in alternatives(head)
        for sense in senses
        if not _REMARK.match(sense)
        for translation in alternatives(_SENSE_NUMBERS.sub("", sense))
    ]
