"""An interpolated Kneser-Ney n-gram model that scores many hypotheses at once."""

import dataclasses
from typing import Self

import numpy as np
from jaxtyping import Float, Int

BOUNDARY = 0  # The word that ends each line, and so starts the next.
DISCOUNTS = np.array([0.0, 0.75, 1.1, 1.4])  # For n-grams seen 0, 1, 2, and 3 or more times.
HASH_MULTIPLIER = 0x5851F42D4C957F2D


@dataclasses.dataclass(frozen=True)
class LanguageModel:
    """A back-off automaton whose states are n-grams.

    N-grams are numbered by rising order. The first `size` are the words themselves, and the last
    is the empty context. A longer one has the key `context * size + last word`.
    """

    size: int
    keys: Int[np.ndarray, " ngrams"]
    log_probabilities: Float[np.ndarray, " ngrams"]
    log_backoffs: Float[np.ndarray, " ngrams"]
    suffixes: Int[np.ndarray, " ngrams"]  # The n-gram without its first word.
    next_states: Int[np.ndarray, " ngrams"]  # Its longest suffix that some word follows.
    buckets: Int[np.ndarray, " buckets"]  # A hash table of n-gram numbers, -1 where free.

    @classmethod
    def fit(cls, words: Int[np.ndarray, " tokens"], size: int, order: int) -> Self:
        """Counts a text of word ids below `size`, each line ending in BOUNDARY."""
        words = np.concatenate([[BOUNDARY], words]).astype(np.int64)
        keys = [np.full(size, -1)]
        suffixes = [np.full(size, -1)]
        counts = [np.bincount(words[1:], minlength=size)]
        ends, ngrams, total = np.arange(len(words)), words, size
        for length in range(2, order + 1):
            # An n-gram may start with a boundary but not run across one.
            grows = (ends[1:] == ends[:-1] + 1) & ((words[ends[:-1]] != BOUNDARY) | (length == 2))
            found, inverse, count = np.unique(
                ngrams[:-1][grows] * size + words[ends[1:][grows]],
                return_inverse=True,
                return_counts=True,
            )
            suffix = np.zeros(len(found), np.int64)
            suffix[inverse] = ngrams[1:][grows]
            # A shorter n-gram counts the words that precede it; one that starts a line has none.
            preceded = np.bincount(suffix, minlength=total)[total - len(counts[-1]) :]
            counts[-1] = np.where(preceded > 0, preceded, counts[-1])
            keys.append(found), suffixes.append(suffix), counts.append(count)  # type: ignore
            ends, ngrams, total = ends[1:][grows], total + inverse, total + len(found)

        probabilities, backoffs = np.ones(total + 1), np.ones(total + 1)
        next_states = np.arange(total + 1)
        probabilities[:size] = (counts[0] + 0.5) / (counts[0] + 0.5).sum()
        start = size
        for key, suffix, count in zip(keys[1:], suffixes[1:], counts[1:], strict=True):
            context, discount = key // size, DISCOUNTS[np.minimum(count, 3)]
            seen = np.bincount(context, count, total + 1)[context]
            backoffs[context] = np.bincount(context, discount, total + 1)[context] / seen
            probabilities[start : start + len(key)] = (count - discount) / seen + backoffs[
                context
            ] * probabilities[suffix]
            start += len(key)
        all_keys, all_suffixes = np.concatenate([*keys, [-1]]), np.concatenate([*suffixes, [-1]])
        dead_end = (backoffs == 1) & (all_keys >= 0)
        for _ in range(order):
            next_states = np.where(dead_end, next_states[all_suffixes], next_states)
        return cls(
            size,
            all_keys,
            np.log(probabilities).astype(np.float32),
            np.log(backoffs).astype(np.float32),
            all_suffixes.astype(np.int32),
            next_states.astype(np.int32),
            _fill_buckets(all_keys),
        )

    def advance(
        self, states: Int[np.ndarray, " n"], words: Int[np.ndarray, " n"]
    ) -> tuple[Float[np.ndarray, " n"], Int[np.ndarray, " n"]]:
        """Each word's log-probability in its state, and the state after it.

        A line starts in the state BOUNDARY.
        """
        scores = np.zeros(len(words), np.float32)
        ngrams = words.astype(np.int32)
        rows = np.arange(len(words))
        while len(rows):
            found = self._find(states.astype(np.int64) * self.size + words)
            hits, misses = np.flatnonzero(found >= 0), np.flatnonzero(found < 0)
            ngrams[rows[hits]] = found[hits]
            rows, states = rows[misses], states[misses]
            scores[rows] += self.log_backoffs.take(states)
            states = self.suffixes.take(states)
            more = np.flatnonzero(states >= 0)
            rows, states, words = rows[more], states[more], words[misses[more]]
        return scores + self.log_probabilities.take(ngrams), self.next_states.take(ngrams)

    def score(self, words: Int[np.ndarray, " tokens"]) -> Float[np.ndarray, " tokens"]:
        """The log-probability of each word of a text whose lines end in BOUNDARY."""
        states = np.full(len(words), BOUNDARY)
        # A state depends on a few words only, so passes over the whole text soon agree.
        while True:
            scores, after = self.advance(states, words)
            before = np.concatenate([[BOUNDARY], after])[:-1]
            if np.array_equal(before, states):
                return scores
            states = before

    def _find(self, keys: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
        """The n-gram with each key, or -1."""
        places = _hash(keys, len(self.buckets))
        found = self.buckets.take(places)
        rows = np.flatnonzero((found >= 0) & (self.keys.take(found) != keys))
        while len(rows):
            places[rows] += 1
            found[rows] = probed = self.buckets.take(places[rows], mode="wrap")
            rows = rows[(probed >= 0) & (self.keys.take(probed) != keys[rows])]
        return found


def _hash(keys: Int[np.ndarray, " n"], bucket_count: int) -> Int[np.ndarray, " n"]:
    return (keys * HASH_MULTIPLIER >> 32) & (bucket_count - 1)


def _fill_buckets(keys: Int[np.ndarray, " ngrams"]) -> Int[np.ndarray, " buckets"]:
    """Open addressing with linear probing, at most a quarter full."""
    buckets = np.full(4 << len(keys).bit_length(), -1, np.int32)
    waiting = np.flatnonzero(keys >= 0)
    places = _hash(keys[waiting], len(buckets))
    while len(waiting):
        free = buckets[places] < 0
        buckets[places[free]] = waiting[free]
        lost = buckets[places] != waiting
        waiting, places = waiting[lost], (places[lost] + 1) % len(buckets)
    return buckets
