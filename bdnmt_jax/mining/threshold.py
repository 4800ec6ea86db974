"""Chooses a threshold without references, by comparing the pairs with decoys that are false.

Decoys are what mining finds once every sentence has lost its partner. They come from the same text
and evidence, so they show how high a false pair scores there.
"""

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.mining.margin import Pairs, retrieve
from bdnmt_jax.mining.search import Neighbours

# A sentence with no translation has lost its best false partner. That one's margin exceeds 1 by
# about this many times as much as the runner-up's, whatever the languages and the evidence.
_STRETCH = 1.65
_TAIL = 0.1  # The share of false scores that is taken to fall off exponentially.
_ROUNDS = 3


def estimate_threshold(forward: Neighbours, backward: Neighbours, k: int) -> float:
    """The score that pairs must exceed. It needs more than `k` neighbours of each sentence."""
    pairs = retrieve(forward.first(k), backward.first(k), "max")
    decoys = retrieve(
        _without(forward, pairs.sources, pairs.targets).first(k),
        _without(backward, pairs.targets, pairs.sources).first(k),
        "max",
    )
    count = 0
    for _ in range(_ROUNDS):
        stretch = np.where(_overlap(decoys, pairs.take(np.arange(count))), 1, _STRETCH)
        count = _best_count(pairs.scores, np.sort(1 + stretch * (decoys.scores - 1)))
    return float(pairs.scores[count]) if count < len(pairs.scores) else -np.inf


def _without(
    neighbours: Neighbours, sentences: Int[np.ndarray, "pairs"], partners: Int[np.ndarray, "pairs"]
) -> Neighbours:
    """Ranks each of these sentences' partners last."""
    similarities = neighbours.similarities.copy()
    rows, columns = np.nonzero(neighbours.indices[sentences] == partners[:, None])
    similarities[sentences[rows], columns] = -np.inf
    return neighbours.ranked_by(similarities)


def _overlap(decoys: Pairs, accepted: Pairs) -> np.ndarray:
    """Which decoys hold a sentence that lost a true partner, and kept its best false one."""
    return np.isin(decoys.sources, accepted.sources) | np.isin(decoys.targets, accepted.targets)


def _best_count(scores: Float[np.ndarray, "pairs"], false: Float[np.ndarray, "decoys"]) -> int:
    """How many of the best pairs to keep, for the true ones to outnumber the false by the most."""
    start = np.quantile(false, 1 - _TAIL)
    scale = np.mean(false[false >= start] - start) + 1e-9
    in_tail = _TAIL * np.exp(-(scores - start).clip(min=0) / scale)
    share_above = np.where(scores > start, in_tail, 1 - np.searchsorted(false, scores) / len(false))
    # Half of the false pairs score below the decoys' median, and hardly any true one does.
    expected = share_above * min(2 * np.sum(scores <= np.median(false)) + 1, len(scores))
    # The root is a standard deviation, which keeps a few lucky pairs from passing for a find.
    gains = np.arange(1, len(scores) + 1) - 2 * expected - np.sqrt(expected)
    return int(np.argmax(np.append(0, gains)))
