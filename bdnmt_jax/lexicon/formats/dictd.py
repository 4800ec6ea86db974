"""FreeDict's dictd files: an `.index` of offsets into the `.dict` or `.dict.dz` beside it."""

import itertools
import string
from collections.abc import Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats.entries import Pair, alternatives, drop_notes
from bdnmt_jax.lexicon.formats.files import load_bytes, load_lines
from bdnmt_jax.text.lines import COMPRESSIONS, plain_name

_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_INDEX_ROW = regex.compile(r"([^\t]*)\t([A-Za-z0-9+/]{1,8})\t([A-Za-z0-9+/]{1,8})(?:\t.*)?")
_SENSE = regex.compile(r" ?(?:\d+|[IVX]+)\. +\S")
# The number of a sense, and references such as `Plural of {mtu}:`.
_LABEL = regex.compile(r"(?<!\S)\d+\.(?!\S)(?: +a\. )?|^[IVX]+\. |^[^{]*\{[^}]*\}:|\.? See also:.*")
_REMARK = regex.compile(r"\s{3}|\s*(?:[Ss]ee(?: also)?|Synonyms?|Note):")
_TIE = regex.compile(r"(?<=\S)~(?=\S)")  # Stands for a space.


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
    texts = [articles[start].strip().split("\n") for start in sorted(articles)]
    senses = [list(_senses(lines[1:])) for lines in texts]
    if 2 * sum(each[-1].endswith(".") for each in senses if each) > len(senses):
        senses = [list(_until_full_stop(each)) for each in senses]
    found = [_pairs(lines[0], each) for lines, each in zip(texts, senses, strict=True)]
    if 2 * sum(map(bool, found)) < len(found):
        raise UserError(
            f"{body}: most articles have no translation below their headword. "
            "Use the dictionary's TEI source, if it has one."
        )
    return itertools.chain.from_iterable(found)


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


def _pairs(head: str, senses: list[str]) -> list[Pair]:
    return [
        (headword, translation)
        for headword in map(str.strip, alternatives(head))
        for sense in senses
        if not _is_idiom(sense, headword)
        for translation in alternatives(_TIE.sub(" ", sense))
    ]


def _is_idiom(sense: str, headword: str) -> bool:
    """Whether it gives a phrase or an inflected form, and two spaces later its translation."""
    stem = headword[:-1] if len(headword) > 3 else headword
    return any(word.startswith(stem) for word in sense.rpartition("  ")[0].split())


def _until_full_stop(senses: list[str]) -> Iterator[str]:
    """Where articles are punctuated, text that follows a full stop is about other words."""
    for sense in senses:
        text, _, rest = (drop_notes(sense) + " ").partition(". ")
        yield text
        if rest.strip():
            return


def _senses(lines: list[str]) -> Iterator[str]:
    """The first text after the headword, or after each number. Other lines define or illustrate."""
    numbered, awaited = False, True
    for line, following in itertools.pairwise([*lines, ""]):
        if _SENSE.match(line) and (numbered or awaited):
            numbered = awaited = True
        if awaited and not _REMARK.match(line):
            sense = _LABEL.sub("", line).strip()
            if drop_notes(sense).strip():
                awaited = False
                if not following.startswith(" - "):  # That line translates an idiom on this one.
                    yield sense
