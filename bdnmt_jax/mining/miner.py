"""Mining from end to end: read, find candidates, retrieve, filter and cut off."""

import collections
import dataclasses
import itertools
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np
from ml_collections import ConfigDict

from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.coverage import checked_lexicons
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.mining import filters
from bdnmt_jax.mining.candidates import Candidates
from bdnmt_jax.mining.encoder import Encoder
from bdnmt_jax.mining.margin import Pairs, retrieve
from bdnmt_jax.mining.sentences import Sentences
from bdnmt_jax.mining.threshold import estimate_threshold
from bdnmt_jax.text.cleaning import Sieve, summarise

logger = logging.getLogger(__name__)

_MAX_NEIGHBOURS = 64


class MinedPair(NamedTuple):
    score: float
    source_line: int  # From 1.
    target_line: int
    source: str
    target: str


@dataclasses.dataclass(frozen=True)
class Miner:
    settings: ConfigDict  # A config's `mining`.
    task: Task
    folder: Path  # For the vectors and the search, which a later call reuses.
    dictionaries: tuple[str, ...] = ()
    _mined: dict[Corpus, list[tuple[str, str]]] = dataclasses.field(default_factory=dict)

    def mine(self, corpus: Corpus) -> Iterator[MinedPair]:
        """The pairs in two languages' monolingual text, best first."""
        settings, threshold = self.settings, _check(self.settings)
        codes = [self.task.languages[language] for language in corpus.languages]
        lexicons, encoder = self._lexicons(corpus), self._encoder(codes)
        with self._lock():
            source, target = (self._read(corpus, language) for language in corpus.languages)
            if threshold is None and min(len(source), len(target)) <= settings.neighbours:
                raise UserError("There is too little text to estimate a threshold. Give one.")
            candidates = Candidates(
                (source, target), encoder, settings.whiten, lexicons, self.folder
            )
            # The automatic threshold looks one neighbour further than the margin.
            found = candidates.find(settings.neighbours + 1)
        forward, backward = (each.first(settings.neighbours) for each in found)
        pairs = retrieve(forward, backward, settings.retrieval)
        if threshold is None:
            threshold = estimate_threshold(*found, settings.neighbours)
            logger.info("The estimated threshold is %.6f", threshold)
        pairs = self._select(pairs, threshold, source, target)
        return (
            MinedPair(float(score), source.line(i), target.line(j), source[i], target[j])
            for score, i, j in zip(*pairs, strict=True)
        )

    def training_pairs(self, corpus: Corpus) -> list[tuple[str, str]]:
        """The text of a mined corpus. Both directions share one search."""
        ordered = dataclasses.replace(corpus, languages=tuple(sorted(corpus.languages)))
        if ordered not in self._mined:
            self._mined[ordered] = [(pair.source, pair.target) for pair in self.mine(ordered)]
        if not (pairs := self._mined[ordered]):
            raise UserError(
                f"Mining found no pairs in {' and '.join(map(str, corpus.paths(self.task)))}. "
                "Choose a recipe that needs none, or set mining.top to take the best there are."
            )
        return pairs if ordered == corpus else [(target, source) for source, target in pairs]

    def _lines(self, corpus: Corpus, language: int) -> Iterator[str]:
        side = dataclasses.replace(corpus, languages=(language,))
        return (line for (line,) in side.read(self.task))

    def _read(self, corpus: Corpus, language: int) -> Sentences:
        side = dataclasses.replace(corpus, languages=(language,))
        return Sentences.read(
            self._lines(corpus, language),
            ", ".join(map(str, side.paths(self.task))),
            self.task.languages[language],
            Sieve(self.settings.min_words, self.settings.max_words),
            self.folder,
        )

    def _encoder(self, codes: list[str]) -> Encoder | None:
        if self.settings.evidence == "dictionary":
            return None
        return Encoder(self.settings.encoder, self.settings.layer, codes)

    def _lexicons(self, corpus: Corpus) -> tuple[Lexicon, Lexicon] | None:
        if self.settings.evidence == "encoder":
            return None
        texts = {self.task.languages[side]: self._lines(corpus, side) for side in corpus.languages}
        (source, target), lexicons = texts, checked_lexicons(self.task, texts, self.dictionaries)
        if lexicons[0]:
            return lexicons
        missing = f"{self.task.folder} has no dictionary"
        if self.settings.evidence == "dictionary":
            raise UserError(f"{missing} to mine with. Add dictionary.{source}-{target}.txt.")
        logger.info("%s, so the encoder is the only evidence", missing)
        return None

    def _lock(self) -> filelock.AcquireReturnProxy:
        if self.folder.resolve() == self.task.folder.resolve():
            raise UserError(
                f"{self.folder} is the task, which is only read. Name another --workdir."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            return filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"Another process is mining in {self.folder}. Wait for it.") from None

    def _select(
        self, pairs: Pairs, threshold: float, source: Sentences, target: Sentences
    ) -> Pairs:
        settings, above = self.settings, pairs.take(pairs.scores > threshold)
        dropped: collections.Counter[str] = collections.Counter()

        def passes(index: int) -> bool:
            texts = source[above.sources[index]], target[above.targets[index]]
            if reason := filters.fault(*texts, settings.max_ratio, settings.check_numbers):
                dropped[reason] += 1
            return not reason

        passing = filter(passes, range(len(above.scores)))
        kept = np.fromiter(itertools.islice(passing, settings.top or None), int)
        dropped["with a lower score"] = len(pairs.scores) - len(kept) - dropped.total()
        logger.info(summarise(len(kept), +dropped, "pairs"))
        return above.take(kept)


def _check(settings: ConfigDict) -> float | None:
    """Refuses what `config.check_values` cannot. Returns the threshold, unless it is automatic."""
    if settings.max_ratio < 1:
        raise UserError(f"mining.max_ratio is {settings.max_ratio}. It must be 1 or more.")
    if not 2 <= settings.neighbours <= _MAX_NEIGHBOURS:
        raise UserError(f"mining.neighbours must be from 2 to {_MAX_NEIGHBOURS}.")
    if settings.threshold == "auto":
        return -math.inf if settings.top else None
    try:
        if not math.isnan(threshold := float(settings.threshold)):
            return threshold
    except ValueError:
        pass
    raise UserError(f"mining.threshold is {settings.threshold!r}. Give a number, or auto.")
