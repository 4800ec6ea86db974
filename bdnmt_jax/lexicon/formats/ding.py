"""The Ding format, also used for extracts of Wiktionary: `word {n} (sense) :: one, two`."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats.entries import Pair, alternatives, drop_notes

SEPARATOR = "::"
# Wiktionary describes the sense in free text, whose brackets may not match.
_SENSE = regex.compile(r"\} \([^{|]*$")


def pairs(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Pair]:
    """Reads numbered lines. `|` divides both sides into related forms, and `;` lists synonyms."""
    for number, line in lines:
        left, separator, right = line.rpartition(SEPARATOR)
        if not separator:
            raise UserError(f"{path}:{number}: no `::`. Write the line as `word :: translation`.")
        forms = drop_notes(_SENSE.sub("}", left)).split("|")
        translations = drop_notes(right).split("|") if len(forms) > 1 else [right]
        if len(forms) != len(translations):
            raise UserError(
                f"{path}:{number}: the sides of `::` differ in their number of `|`. "
                "Give each form its translation."
            )
        for form, translation in zip(forms, translations, strict=True):
            yield from itertools.product(form.split(";"), alternatives(translation))
