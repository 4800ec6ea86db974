"""Ratio margins (Artetxe and Schwenk 2019), and the four ways to retrieve pairs by them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from bdnmt_jax.mining.search import Neighbours


class Pairs(NamedTuple):
    scores: Float[np.ndarray, "pairs"]
    sources: Int[np.ndarray, "pairs"]
    targets: Int[np.ndarray, "pairs"]

    def take(self, chosen: Int[np.ndarray, "chosen"] | Bool[np.ndarray, "pairs"]) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


def margins(own: Neighbours, other: Neighbours) -> Float[np.ndarray, "sentences k"]:
    """Each similarity over the mean of those in its two sentences' neighbourhoods."""
    means = own.similarities.mean(1)[:, None] + other.similarities.mean(1)[own.indices]
    return np.divide(2 * own.similarities, means, out=np.zeros_like(means), where=means > 0)


def retrieve(forward: Neighbours, backward: Neighbours, mode: str) -> Pairs:
    """Each sentence nominates its neighbour of the best margin. The pairs come best first.

    "forward" and "backward" keep one side's nominations, "intersect" the mutual ones, and "max"
    the best of both sides' that use no sentence twice.
    """
    ahead = Pairs(*_nominate(forward, backward))
    scores, targets, sources = _nominate(backward, forward)
    behind = Pairs(scores, sources, targets)
    pairs = {
        "forward": ahead,
        "backward": behind,
        "intersect": ahead.take(behind.sources[ahead.targets] == ahead.sources),
        "max": Pairs(*map(np.concatenate, zip(ahead, behind, strict=True))),
    }[mode]
    pairs = pairs.take(np.argsort(-pairs.scores, kind="stable"))
    return _first_uses(pairs, len(ahead.scores), len(scores)) if mode == "max" else pairs


def _nominate(own: Neighbours, other: Neighbours) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The score, the sentence and its nominee."""
    scores = margins(own, other)
    sentences, best = np.arange(len(scores)), scores.argmax(1)
    return scores[sentences, best], sentences, own.indices[sentences, best]


def _first_uses(pairs: Pairs, sources: int, targets: int) -> Pairs:
    used_sources, used_targets = bytearray(sources), bytearray(targets)
    kept = np.zeros(len(pairs.scores), bool)
    for index, (source, target) in enumerate(zip(pairs.sources, pairs.targets, strict=True)):
        if not (used_sources[source] or used_targets[target]):
            kept[index] = used_sources[source] = used_targets[target] = True
    return pairs.take(kept)
