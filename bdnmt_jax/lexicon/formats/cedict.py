"""CC-CEDICT: `traditional simplified [pinyin] /one sense/another/`."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats.entries import Pair, alternatives
from bdnmt_jax.text.words import UNSPACED

ENTRY = regex.compile(r"\s*(\S+)\s+(\S+)\s+\[.*?\]\s+/(.*)/\s*")


def pairs(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Pair]:
    """Reads numbered lines, with both spellings as headwords."""
    for number, line in lines:
        if not (entry := ENTRY.fullmatch(line)):
            raise UserError(
                f"{path}:{number}: not a CC-CEDICT entry. Write it as `貓 猫 [mao1] /cat/`."
            )
        # A sense that quotes a headword is a cross-reference. `to` only marks a verb.
        senses = (sense for sense in entry[3].split("/") if not UNSPACED.search(sense))
        translations = [
            translation.strip().removeprefix("to ")
            for sense in senses
            for translation in alternatives(sense)
        ]
        yield from itertools.product(dict.fromkeys(entry.group(2, 1)), translations)
