"""`bdnmt translate`."""

import argparse
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from bdnmt_jax.commands.streams import transform_lines
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.lexicon.formats import read_dictionary
from bdnmt_jax.lexicon.lexicon import Lexicon

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    terms = read_dictionary(flags.glossary) if flags.glossary else []
    translator = Translator.load(flags.run)
    translator.direction(flags.source, flags.target)  # Fails before any input is awaited.
    best = 1 if flags.nbest is None else flags.nbest
    codes, glossary, numbers = (flags.source, flags.target), None, itertools.count(1)

    def translate(lines: list[str]) -> Iterator[str]:
        nonlocal codes, glossary
        if glossary is None and any(map(str.isalpha, "".join(lines))):
            # The first text settles the direction for all that follows.
            codes = translator.codes(translator.direction(flags.source, flags.target, lines))
            glossary = _glossary(flags.glossary, terms, *codes)
            if not (flags.source or flags.target):
                logger.info("Translating from %s to %s", *codes)
        found = translator.translate_nbest(
            lines, *codes, best=best, beam=flags.beam, glossary=glossary
        )
        for translations, number in zip(found, numbers, strict=False):
            if translations[0].cut_off:
                logger.warning("Line %d: the translation was cut off at its length limit", number)
            for text, score, _ in translations:
                yield text if flags.nbest is None else f"{number}\t{score:.4f}\t{text}"

    transform_lines(translate, flags.input, flags.output)


def _glossary(path: Path | None, terms: list[tuple[str, str]], source: str, target: str) -> Lexicon:
    """Source terms come first, unless a name such as `terms.fr-en.csv` says otherwise."""
    backwards = path is not None and f"{target}-{source}" in path.name.split(".")
    return Lexicon.from_pairs(
        (second, first) if backwards else (first, second) for first, second in terms
    )
