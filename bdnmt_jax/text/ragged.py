"""Sentences of different lengths in one flat array, so that no Python loop runs over tokens."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Int


def ranges(
    starts: Int[np.ndarray, "ranges"], lengths: Int[np.ndarray, "ranges"]
) -> Int[np.ndarray, "members"]:
    """`range(start, start + length)` for each pair, one after another."""
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return shifts + np.arange(len(shifts))


@dataclasses.dataclass(frozen=True)
class Ragged:
    """Sentence i is `values[offsets[i] : offsets[i + 1]]`."""

    values: Int[np.ndarray, "tokens ..."]
    offsets: Int[np.ndarray, "sentences+1"]

    @classmethod
    def from_lengths(
        cls, values: Int[np.ndarray, "tokens ..."], lengths: Int[np.ndarray, "sentences"]
    ) -> Self:
        return cls(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> Self:
        values = np.fromiter(itertools.chain.from_iterable(sentences), np.int32)
        return cls.from_lengths(values, np.fromiter(map(len, sentences), np.int64))

    @classmethod
    def from_padded(
        cls, padded: Int[np.ndarray, "sentences length"], lengths: Int[np.ndarray, "sentences"]
    ) -> Self:
        return cls.from_lengths(padded[np.arange(padded.shape[1]) < lengths[:, None]], lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["Ragged"]) -> Self:
        """The sentences of all parts, one part after another."""
        values = np.concatenate([part.values for part in parts])
        return cls.from_lengths(values, np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @functools.cached_property
    def lengths(self) -> Int[np.ndarray, "sentences"]:
        return np.diff(self.offsets)

    @functools.cached_property
    def owners(self) -> Int[np.ndarray, "tokens"]:
        """The sentence that each token belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @functools.cached_property
    def positions(self) -> Int[np.ndarray, "tokens"]:
        """Each token's place in its sentence."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, sentences: Int[np.ndarray, "chosen"]) -> Self:
        """The chosen sentences. Reads no others, so the arrays may be memory-mapped."""
        starts = self.offsets[sentences]
        lengths = self.offsets[sentences + 1] - starts
        return self.from_lengths(np.asarray(self.values[ranges(starts, lengths)]), lengths)

    def count(self, flags: Bool[np.ndarray, "tokens"]) -> Int[np.ndarray, "sentences"]:
        """How many tokens of each sentence are flagged."""
        return np.bincount(self.owners[flags], minlength=len(self))

    def truncated(self, limits: Int[np.ndarray, "sentences"]) -> Self:
        kept = self.values[self.positions < limits[self.owners]]
        return self.from_lengths(kept, np.minimum(self.lengths, limits))

    def with_values(self, values: Int[np.ndarray, "tokens ..."]) -> Self:
        return dataclasses.replace(self, values=values)

    def join(self, other: "Ragged") -> Self:
        """Each sentence followed by its counterpart in `other`."""
        order = np.arange(2 * len(self)).reshape(2, -1).T.ravel()
        values = self.concatenate([self, other]).take(order).values
        return self.from_lengths(values, self.lengths + other.lengths)

    def append(self, token: int) -> Self:
        values = np.insert(self.values, self.offsets[1:], token)
        return self.from_lengths(values, self.lengths + 1)

    def padded(self, rows: int, length: int, fill: int) -> Int[np.ndarray, "rows length"]:
        padded = np.full((rows, length), fill, np.int32)
        padded[self.owners, self.positions] = self.values
        return padded

    def to_lists(self) -> list[list[int]]:
        values = self.values.tolist()
        return [values[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]
