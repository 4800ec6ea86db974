"""Scored phrase pairs: reading them off translations, and turning them into a table."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt64

from bdnmt_jax.lexicon.gloss.corpus import Corpora
from bdnmt_jax.lexicon.gloss.language_model import LanguageModel
from bdnmt_jax.lexicon.gloss.phrase_table import COPY, PhraseTable, Steps
from bdnmt_jax.lexicon.gloss.vocabulary import (
    EMPTY,
    MAX_PHRASE,
    append,
    distinct_pairs,
    lengths,
    unpack,
)

# A pair scores log P(source | target), and these.
DIRECT_WEIGHT = 0.3  # Of log P(target | source).
WORD_BONUS = 0.3  # For each target word, since the language model favours short output.
DROP_BONUS = 1.5

MAX_OPTIONS = 20
MAX_INSERTIONS = 10
OPTION_MARGIN = 7.0

# Phrases read off translations.
MIN_USES = 2
OWN_WEIGHT = 0.1  # For pairs whose target side is the gloss's own output.
SPAN_PENALTY = 0.5  # For each source word after the first.
PHRASE_DIRECT_WEIGHT = 0.5  # On top of DIRECT_WEIGHT, as real text gave these frequencies.


class Options(NamedTuple):
    """Ways to translate, in no order and perhaps with repeats."""

    sources: UInt64[np.ndarray, "options"]
    targets: UInt64[np.ndarray, "options"]
    scores: Float[np.ndarray, "options"]


def score_options(
    sources: UInt64[np.ndarray, "pairs"],
    targets: UInt64[np.ndarray, "pairs"],
    direct: Float[np.ndarray, "pairs"],
    inverse: Float[np.ndarray, "pairs"],
    extra: Float[np.ndarray, "pairs"],
) -> Options:
    """Scores pairs by P(target | source), P(source | target) and an extra term."""
    scores = np.log(inverse) + DIRECT_WEIGHT * np.log(direct) * (sources != EMPTY) + extra
    scores += np.where(targets == EMPTY, DROP_BONUS, WORD_BONUS * lengths(targets))
    return Options(sources, targets, scores)


def build_table(
    option_sets: list[Options], swaps: Float[np.ndarray, "2 words"], model: LanguageModel
) -> PhraseTable:
    """Keeps each source's most promising options, and the best score of one that is repeated."""
    sources, targets, scores = map(np.concatenate, zip(*option_sets, strict=True))
    words, sizes = unpack(targets).astype(np.int32), lengths(targets)
    states = words[:, 0].copy()
    estimates = scores + model.log_probabilities[states] * (sizes > 0)
    for place in range(1, MAX_PHRASE):
        longer = np.flatnonzero(sizes > place)
        gains, states[longer] = model.advance(states[longer], words[longer, place])
        estimates[longer] += gains

    rows = np.lexsort((-estimates, sources))
    _, pairs = distinct_pairs(np.stack([sources[rows], targets[rows]]))
    rows = rows[np.sort(np.unique(pairs, return_index=True)[1])]
    best = np.searchsorted(sources[rows], sources[rows])
    limits = np.where(sources[rows] == EMPTY, MAX_INSERTIONS, MAX_OPTIONS)
    close = estimates[rows] > estimates[rows[best]] - OPTION_MARGIN
    rows = rows[(np.arange(len(rows)) - best < limits) & close]
    return PhraseTable(
        sources[rows],
        targets[rows],
        scores[rows].astype(np.float32),
        estimates[rows].astype(np.float32),
        *swaps,
    )


def extract_pairs(table: PhraseTable, steps: Steps) -> UInt64[np.ndarray, "2 pairs"]:
    """The source and target of every run of steps that covers a short, unbroken span."""
    sources, targets = table.phrases(steps.rows)
    spans, sizes = lengths(sources), lengths(targets)
    step = np.flatnonzero(steps.rows != COPY)
    source, target = np.zeros((2, len(step)), np.uint64)
    # Of each run: the source span that it touches, the tokens that it covers, and its target words.
    low, high, covered, size = np.zeros((4, len(step)), int)
    found = [np.zeros((2, 0), np.uint64)]
    # All runs grow together. A copy ends one, and every line ends by copying its boundary.
    while len(step):
        start, span = steps.starts[step], spans[step]
        low, high = np.where(covered > 0, (low, high), start)
        new_low = np.where(span > 0, np.minimum(low, start), low)
        high = np.where(span > 0, np.maximum(high, start + span), high)
        source = append(np.zeros_like(source), low - new_low, source)
        source = append(source, (start - new_low).clip(min=0), sources[step])
        target = append(target, size, targets[step])
        low, covered, size = new_low, covered + span, size + sizes[step]
        alive = (steps.rows[step] != COPY) & (high - low <= MAX_PHRASE) & (size <= MAX_PHRASE)
        whole = alive & (high - low == covered) & (covered > 0) & (size > 0)
        found.append(np.stack([source[whole], target[whole]]))
        step, low, high, covered, size, source, target = (
            column[alive] for column in (step + 1, low, high, covered, size, source, target)
        )
    return np.hstack(found)


def phrase_options(corpora: Corpora, found: list[UInt64[np.ndarray, "2 _"]]) -> list[Options]:
    """Options for each direction, from the pairs extracted in each.

    A direction learns mostly from the other's translations, since their source is real text in
    its target language: back-translation, as in Lample et al. 2018.
    """
    pairs, index = distinct_pairs(np.hstack([found[0], found[1][::-1]]))
    halves = np.split(index, [found[0].shape[1]])
    uses = [np.bincount(half, minlength=pairs.shape[1]) for half in halves]
    groups = [np.unique(side, return_inverse=True)[1] for side in pairs]
    sizes = lengths(pairs)
    options = []
    for source, target in (0, 1), (1, 0):
        counts = uses[target] + OWN_WEIGHT * uses[source]
        kept = (uses[target] >= MIN_USES) & (sizes.max(0) > 1)
        kept[kept] = corpora[source].shares(pairs[source, kept]) > 0
        direct, inverse = (
            (counts[kept] - 1) / np.bincount(groups[side], counts)[groups[side][kept]]
            for side in (source, target)
        )
        extra = PHRASE_DIRECT_WEIGHT * np.log(direct) - SPAN_PENALTY * (sizes[source, kept] - 1)
        sources, targets = pairs[source, kept], pairs[target, kept]
        options.append(score_options(sources, targets, direct, inverse, extra))
    return options
