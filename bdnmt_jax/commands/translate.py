"""`bdnmt translate`."""

import argparse
import itertools
import logging
from collections.abc import Iterator

from bdnmt_jax.commands.streams import transform_lines
from bdnmt_jax.decoding.translator import DEFAULT_BEAM, Translator
from bdnmt_jax.lexicon.lexicon import Lexicon

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    glossary = Lexicon.load(flags.glossary) if flags.glossary else None
    translator = Translator.load(flags.run)
    source, target = flags.source, flags.target
    translator.direction(source, target)  # Fails before any input is awaited.
    best = 1 if flags.nbest is None else flags.nbest
    beam = max(DEFAULT_BEAM, best) if flags.beam is None else flags.beam
    numbers = itertools.count(1)

    def translate(lines: list[str]) -> Iterator[str]:
        nonlocal source, target
        if not (source or target) and any(map(str.isalpha, "".join(lines))):
            source, target = translator.codes(translator.direction(source, target, lines))
            logger.info("Translating from %s to %s", source, target)
        found = translator.translate_nbest(
            lines, source, target, best=best, beam=beam, glossary=glossary
        )
        for translations, number in zip(found, numbers, strict=False):
            for text, score in translations:
                yield text if flags.nbest is None else f"{number}\t{score:.4f}\t{text}"

    transform_lines(translate, flags.input, flags.output)
