"""A closer look at each sentence's neighbours, by evidence that is no inner product."""

import numpy as np
from jaxtyping import Float

from bdnmt_jax.mining.dictionary import DictionaryEvidence
from bdnmt_jax.mining.progress import progress_bar
from bdnmt_jax.mining.search import Neighbours
from bdnmt_jax.mining.sentences import Sentences

_COVERAGE_WEIGHT = 3.0  # Against the cosine's.
_LENGTH_SPREAD = 0.5  # Of the Gaussian that damps a pair by the log of its ratio of lengths.
_SURE_SHARE = 0.02  # Of the sentences, whose pairs tell how the languages' lengths compare.
_CHUNK = 2048


def rescore(
    found: tuple[Neighbours, Neighbours],
    corpora: tuple[Sentences, Sentences],
    dictionary: DictionaryEvidence,
) -> tuple[Neighbours, Neighbours]:
    """Adds the dictionary's coverage to each cosine, and damps pairs of unlike length."""
    scores = [neighbours.similarities.copy() for neighbours in found]
    with progress_bar("Rescoring", sum(map(len, corpora))) as bar:
        for side, (_, indices) in enumerate(found):
            for start in range(0, len(indices), _CHUNK):
                others = indices[rows := slice(start, start + _CHUNK)]
                own = start + np.arange(len(others)).repeat(others.shape[1])
                coverage = dictionary.coverage(*(own, others.ravel())[:: -1 if side else 1])
                scores[side][rows] += _COVERAGE_WEIGHT * coverage.reshape(others.shape)
                bar.update(len(others))

    # A few characters more keep the ratio of two short sentences from being noise.
    source, target = (np.log([len(text) + 5 for text in each], dtype="f4") for each in corpora)
    ratios = source[:, None] - target[found[0].indices], source[found[1].indices] - target[:, None]
    usual = _usual_ratio(scores[0], ratios[0])
    forward, backward = (
        each.ranked_by(score * np.exp(-0.5 * ((ratio - usual) / _LENGTH_SPREAD) ** 2))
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
