"""An interpolated Kneser-Ney n-gram model that scores many hypotheses at once."""

import dataclasses
import itertools
from typing import Self

import numpy as np
from jaxtyping import Float, Int

BOUNDARY = 0  # The word that ends each line, and so starts the next.
DISCOUNTS = np.array([0.0, 0.75, 1.1, 1.4])  # For n-grams seen 0, 1, 2, and 3 or more times.
CLASS_PRIOR = 50.0  # Pseudo-counts that pull the affinities of a class towards 1.
HASH_MULTIPLIER = 0x5851F42D4C957F2D


@dataclasses.dataclass(frozen=True)
class LanguageModel:
    """A back-off automaton whose states are n-grams.

    N-grams are numbered by rising order, so the first are the words themselves. A longer one has
    the key `context * vocabulary size + last word`. An unseen pair of words is judged by their
    classes, which is how rare adjectives come to agree with their nouns.
    """

    keys: Int[np.ndarray, "ngrams"]
    log_probabilities: Float[np.ndarray, "ngrams"]
    log_backoffs: Float[np.ndarray, "ngrams"]
    suffixes: Int[np.ndarray, "ngrams"]  # The n-gram without its first word.
    next_states: Int[np.ndarray, "ngrams"]  # Its longest suffix that some word follows.
    buckets: Int[np.ndarray, "buckets"]  # A hash table of n-gram numbers, -1 where free.
    classes: Int[np.ndarray, "words"]
    log_affinities: Float[np.ndarray, "classes classes"]  # P(second | first) / P(second).

    @classmethod
    def fit(
        cls, words: Int[np.ndarray, "tokens"], classes: Int[np.ndarray, "words"], order: int
    ) -> Self:
        """Counts a text of word ids, each line ending in BOUNDARY, up to an order of 2 or more."""
        size = len(classes)
        keys, suffixes, counts, edges = _count(words, size, order)
        contexts = keys // size
        probabilities, backoffs = np.zeros(len(keys)), np.ones(len(keys))
        probabilities[:size] = (counts[:size] + 0.5) / (counts[:size] + 0.5).sum()
        affinities = _affinities(classes, probabilities[:size], keys[size : edges[1]])
        next_states = np.arange(len(keys))
        for low, high in itertools.pairwise(edges):
            context, suffix, count = contexts[low:high], suffixes[low:high], counts[low:high]
            discount = DISCOUNTS[np.minimum(count, 3)]
            total = np.bincount(context, count)[context]
            backoffs[context] = np.bincount(context, discount)[context] / total
            shorter = probabilities[suffix]
            if low == size:
                shorter *= affinities[classes[context], classes[suffix]]
            probabilities[low:high] = (count - discount) / total + backoffs[context] * shorter
        for low, high in itertools.pairwise(edges):
            dead_ends = low + np.flatnonzero(backoffs[low:high] == 1)
            next_states[dead_ends] = next_states[suffixes[dead_ends]]
        return cls(
            keys,
            np.log(probabilities).astype(np.float32),
            np.log(backoffs).astype(np.float32),
            suffixes.astype(np.int32),
            next_states.astype(np.int32),
            _fill_buckets(keys),
            classes,
            np.log(affinities).astype(np.float32),
        )

    def advance(
        self, states: Int[np.ndarray, "queries"], words: Int[np.ndarray, "queries"]
    ) -> tuple[Float[np.ndarray, "queries"], Int[np.ndarray, "queries"]]:
        """Each word's log-probability in its state, and the state after it.

        A line starts in the state BOUNDARY.
        """
        scores = np.zeros(len(words), np.float32)
        ngrams = words.astype(np.int32)
        rows, size = np.arange(len(words)), len(self.classes)
        while len(rows):
            found = self._find(states.astype(np.int64) * size + words)
            hits, misses = np.flatnonzero(found >= 0), np.flatnonzero(found < 0)
            ngrams[rows[hits]] = found[hits]
            rows, states, words = rows[misses], states[misses], words[misses]
            penalties = self.log_backoffs.take(states)
            last, more = np.flatnonzero(states < size), np.flatnonzero(states >= size)
            penalties[last] += self.log_affinities[
                self.classes.take(states[last]), self.classes.take(words[last])
            ]
            scores[rows] += penalties
            rows, states, words = rows[more], self.suffixes.take(states[more]), words[more]
        return scores + self.log_probabilities.take(ngrams), self.next_states.take(ngrams)

    def score(self, words: Int[np.ndarray, "tokens"]) -> Float[np.ndarray, "tokens"]:
        """The log-probability of each word of a text whose lines end in BOUNDARY."""
        states = np.full(len(words), BOUNDARY)
        # A state depends on a few words only, so passes over the whole text soon agree.
        while True:
            scores, after = self.advance(states, words)
            before = np.concatenate([[BOUNDARY], after])[:-1]
            if np.array_equal(before, states):
                return scores
            states = before

    def _find(self, keys: Int[np.ndarray, "queries"]) -> Int[np.ndarray, "queries"]:
        """The n-gram with each key, or -1."""
        places = _hash(keys, len(self.buckets))
        found = self.buckets.take(places)
        rows = np.flatnonzero((found >= 0) & (self.keys.take(found) != keys))
        while len(rows):
            places[rows] += 1
            found[rows] = probed = self.buckets.take(places[rows], mode="wrap")
            rows = rows[(probed >= 0) & (self.keys.take(probed) != keys[rows])]
        return found


def _count(
    words: Int[np.ndarray, "tokens"], size: int, order: int
) -> tuple[
    Int[np.ndarray, "ngrams"], Int[np.ndarray, "ngrams"], Int[np.ndarray, "ngrams"], list[int]
]:
    """The keys, suffixes and Kneser-Ney counts of all n-grams, and where each order ends."""
    keys, suffixes = [np.full(size, -1)], [np.full(size, -1)]
    counts, edges = [np.bincount(words, minlength=size)], [size]
    words = np.concatenate([[BOUNDARY], words]).astype(np.int64)
    ends, ngrams = np.arange(len(words)), words
    for length in range(2, order + 1):
        # An n-gram may start with a boundary but not run across one.
        grows = (np.diff(ends) == 1) & ((words[ends[:-1]] != BOUNDARY) | (length == 2))
        ends = ends[1:][grows]
        key, inverse, count = np.unique(
            ngrams[:-1][grows] * size + words[ends], return_inverse=True, return_counts=True
        )
        suffix = np.zeros(len(key), np.int64)
        suffix[inverse] = ngrams[1:][grows]
        ngrams = edges[-1] + inverse
        keys.append(key)
        suffixes.append(suffix)
        counts.append(count)
        edges.append(edges[-1] + len(key))
    # An n-gram counts the different words before it. The longest, and line starts, have none.
    preceded = np.bincount(np.concatenate(suffixes[1:]), minlength=edges[-1])
    adjusted = np.where(preceded > 0, preceded, np.concatenate(counts))
    return np.concatenate(keys), np.concatenate(suffixes), adjusted, edges


def _affinities(
    classes: Int[np.ndarray, "words"],
    unigrams: Float[np.ndarray, "words"],
    bigram_keys: Int[np.ndarray, "bigrams"],
) -> Float[np.ndarray, "classes classes"]:
    shares = np.bincount(classes, unigrams).clip(min=1e-12)
    counts = np.tile(CLASS_PRIOR * shares, (len(shares), 1))
    first, second = np.divmod(bigram_keys, len(classes))
    np.add.at(counts, (classes[first], classes[second]), 1)
    return counts / counts.sum(1, keepdims=True) / shares


def _hash(keys: Int[np.ndarray, "queries"], bucket_count: int) -> Int[np.ndarray, "queries"]:
    return (keys * HASH_MULTIPLIER >> 32) & (bucket_count - 1)


def _fill_buckets(keys: Int[np.ndarray, "ngrams"]) -> Int[np.ndarray, "buckets"]:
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
