"""A closer look at each sentence's neighbours, by evidence that is no inner product."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bdnmt_jax.mining.dictionary import DictionaryEvidence
from bdnmt_jax.mining.progress import progress_bar
from bdnmt_jax.mining.search import Neighbours
from bdnmt_jax.mining.sentences import Sentences

_SURE_SHARE = 0.02  # Of the sentences, whose pairs tell how the languages' lengths compare.
_CHUNK = 2048


class Blend(NamedTuple):
    shortlist: int  # The neighbours of each sentence that are rescored.
    cosine_weight: float
    coverage_power: int
    length_spread: float  # Of the Gaussian that damps a pair by the log of its ratio of lengths.


ALONE = Blend(64, 1 / 3, 1, 0.5)
# An encoder already sees length, and the few shared names that give unrelated sentences coverage.
WITH_ENCODER = Blend(16, 1.2, 2, 0.8)


def rescore(
    found: tuple[Neighbours, Neighbours],
    corpora: tuple[Sentences, Sentences],
    dictionary: DictionaryEvidence,
    blend: Blend,
) -> tuple[Neighbours, Neighbours]:
    """Adds the dictionary's coverage to each cosine, and damps pairs of unlike length."""
    scores = [blend.cosine_weight * neighbours.similarities for neighbours in found]
    with progress_bar("Rescoring", sum(map(len, corpora))) as bar:
        for side, (_, indices) in enumerate(found):
            for start in range(0, len(indices), _CHUNK):
                others = indices[rows := slice(start, start + _CHUNK)]
                own = start + np.arange(len(others)).repeat(others.shape[1])
                coverage = dictionary.coverage(*(own, others.ravel())[:: -1 if side else 1])
                scores[side][rows] += coverage.reshape(others.shape) ** blend.coverage_power
                bar.update(len(others))

    # A few characters more keep the ratio of two short sentences from being noise.
    source, target = (np.log([len(text) + 5 for text in each], dtype="f4") for each in corpora)
    ratios = source[:, None] - target[found[0].indices], source[found[1].indices] - target[:, None]
    usual = _usual_ratio(scores[0], ratios[0])
    forward, backward = (
        each.ranked_by(score * np.exp(-0.5 * ((ratio - usual) / blend.length_spread) ** 2))
        for each, score, ratio in zip(found, scores, ratios, strict=True)
    )
    return forward, backward


def _usual_ratio(
    scores: Float[np.ndarray, "sentences k"], ratios: Float[np.ndarray, "sentences k"]
) -> float:
    """Among the pairs that stand out most from their neighbours."""
    leads = scores.max(axis=1) - scores.mean(axis=1)
    sure = np.flatnonzero(leads >= np.quantile(leads, 1 - _SURE_SHARE))
    return float(np.median(ratios[sure, scores[sure].argmax(axis=1)]))
