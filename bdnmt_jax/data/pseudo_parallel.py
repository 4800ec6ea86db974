"""Pseudo-parallel text: algorithm A.1 of Tikhonov (2023), as its description intends it."""

import dataclasses
import operator
import random
from collections.abc import Iterator, Sequence

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.survey import chunks
from bdnmt_jax.data.task import Task
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.word_by_word import word_by_word

MIN_COVERAGE = 0.1  # A sentence with fewer dictionary words is left as it is.


@dataclasses.dataclass(frozen=True)
class PseudoParallel:
    lexicon: Lexicon  # From the first language to the second.
    sampled: bool  # Draws a translation for each occurrence, instead of taking the first.

    def translate(self, lines: Sequence[str], rng: random.Random) -> list[str]:
        choose = rng.choice if self.sampled else operator.itemgetter(0)
        return word_by_word(self.lexicon, lines, choose, MIN_COVERAGE)

    def read(self, corpus: Corpus, task: Task, assets: Assets) -> Iterator[tuple[str, ...]]:
        """As `Corpus.read`, split, and with the second language made up in each `pseudo` part."""
        for part, original in zip(corpus.parts, corpus.originals, strict=True):
            real = assets.split(part.read(task), original.languages)
            if not part.pseudo:
                yield from real
                continue
            rng = random.Random(part.name)  # Every objective gets the same text.
            for lines in chunks(line for (line,) in real):
                sides = lines, self.translate(lines, rng)
                yield from zip(*(sides[language] for language in part.languages), strict=True)
