"""A prefix tree over subword ids, in which one step is a few gathers for any number of readers."""

import dataclasses
from types import ModuleType
from typing import Self

import numpy as np
from jaxtyping import Int, UInt32

from bdnmt_jax.text.ragged import Ragged

NOWHERE = 0  # The node of padding, with which no key starts. A product with False gives it.
_BUCKET_SALT = np.uint32(0x9E3779B1)

Nodes = Int[np.ndarray, "readers"]


@dataclasses.dataclass(frozen=True)
class Trie:
    """The node of a first token is its id. A perfect hash finds the edges from there on.

    An edge's first hash picks a salt, which was drawn until the second gave it a slot of its own.
    """

    parents: Int[np.ndarray, "nodes"]
    tokens: Int[np.ndarray, "nodes"]  # On the edge from the parent.
    salts: UInt32[np.ndarray, "slots"]
    slots: Int[np.ndarray, "slots"]  # The node that each edge leads to.

    @classmethod
    def build(cls, keys: Ragged, vocabulary_size: int) -> tuple[Self, Int[np.ndarray, "keys"]]:
        """Also returns the node at which each key ends. No key may be empty."""
        nodes = keys.values[keys.offsets[:-1]].astype(np.int64)
        levels = [np.arange(vocabulary_size) - vocabulary_size]  # Their parent is -1.
        for depth in range(1, keys.lengths.max(initial=1)):
            longer = np.flatnonzero(keys.lengths > depth)
            edges = nodes[longer] * vocabulary_size + keys.values[keys.offsets[longer] + depth]
            level, numbers = np.unique(edges, return_inverse=True)
            nodes[longer] = sum(map(len, levels)) + numbers
            levels.append(level)
        parents, tokens = np.array(np.divmod(np.concatenate(levels), vocabulary_size), np.int32)
        return cls(parents, tokens, *_place(parents, tokens)), nodes

    def follow(self, nodes: Nodes, tokens: Nodes, xp: ModuleType = np) -> Nodes:
        """Where each token leads from its node, or `NOWHERE`."""
        size = len(self.slots)
        salts = xp.take(self.salts, _hash(nodes, tokens, _BUCKET_SALT, size))
        found = xp.take(self.slots, _hash(nodes, tokens, salts, size))
        # An edge that does not exist lands in another's slot, so the ids decide.
        real = (xp.take(self.parents, found) == nodes) & (xp.take(self.tokens, found) == tokens)
        return found * real


def _place(
    parents: Int[np.ndarray, "nodes"], tokens: Int[np.ndarray, "nodes"]
) -> tuple[UInt32[np.ndarray, "slots"], Int[np.ndarray, "slots"]]:
    waiting, rng = np.flatnonzero(parents >= 0), np.random.default_rng(0)
    size = 4 << len(waiting).bit_length()
    salts, slots = np.zeros(size, np.uint32), np.full(size, NOWHERE, np.int32)
    while len(waiting):
        edges = parents[waiting], tokens[waiting]
        buckets = _hash(*edges, _BUCKET_SALT, size)
        salts[buckets] = rng.integers(2**32, size=len(buckets), dtype=np.uint32) | 1
        wanted = _hash(*edges, salts[buckets], size)
        free = slots[wanted] == NOWHERE
        slots[wanted[free]] = waiting[free]
        won = slots[wanted] == waiting
        # The edges of a bucket share a salt, so all try again if one of them must.
        again = np.isin(buckets, buckets[~won])
        slots[wanted[won & again]] = NOWHERE
        waiting = waiting[again]
    return salts, slots


def _hash(
    nodes: Nodes, tokens: Nodes, salts: UInt32[np.ndarray, "readers"] | np.uint32, size: int
) -> UInt32[np.ndarray, "readers"]:
    """A number below `size`, which is a power of two."""
    mixed = (nodes.astype(np.uint32) * salts + tokens.astype(np.uint32)) * salts
    return mixed >> (33 - size.bit_length())
