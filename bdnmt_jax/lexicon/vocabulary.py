"""Word ids for the gloss, and phrases of up to four of them packed into one integer."""

import collections
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Int, UInt64

from bdnmt_jax.lexicon.language_model import BOUNDARY
from bdnmt_jax.lexicon.spelling import fold, is_number

UNKNOWN, NUMBER = 1, 2
RESERVED = ("<boundary>", "<unknown>", "<number>")
WORD_BITS = 16
MAX_PHRASE = 4
# A phrase's first word is in its lowest bits, so a word is its own phrase. No phrase holds a
# boundary, which leaves zero for the empty phrase.
EMPTY = 0


class Vocabulary:
    """Numbers the folded words of a corpus, most frequent first, after the reserved ids."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.ids = {word: index for index, word in enumerate(words)}
        self.id = functools.lru_cache(maxsize=1 << 18)(self._id)

    @classmethod
    def fit(cls, tokens: Iterable[str]) -> Self:
        counts: collections.Counter[str] = collections.Counter()
        for token, count in collections.Counter(tokens).items():
            if not is_number(token):
                counts[fold(token)] += count
        common = counts.most_common((1 << WORD_BITS) - len(RESERVED))
        return cls([*RESERVED, *(word for word, _ in common)])

    def encode(self, lines: Iterable[Sequence[str]]) -> Int[np.ndarray, " tokens"]:
        """The ids of tokenised lines, each followed by BOUNDARY."""
        ids = ([*map(self.id, line), BOUNDARY] for line in lines)
        return np.fromiter(itertools.chain.from_iterable(ids), np.int32)

    def phrase(self, tokens: Sequence[str]) -> int | None:
        """The packed phrase, or None if it is too long or has a word outside the vocabulary."""
        ids = [self.id(token) for token in tokens]
        if not 0 < len(ids) <= MAX_PHRASE or min(ids) < len(RESERVED):
            return None
        return sum(word << WORD_BITS * place for place, word in enumerate(ids))

    def text(self, phrase: int) -> list[str]:
        """The words of a packed phrase."""
        ids = (phrase >> WORD_BITS * place & (1 << WORD_BITS) - 1 for place in range(MAX_PHRASE))
        return [self.words[word] for word in ids if word]

    def __len__(self) -> int:
        return len(self.words)

    def _id(self, token: str) -> int:
        return self.ids.get(fold(token)) or (NUMBER if is_number(token) else UNKNOWN)


def unpack(phrases: UInt64[np.ndarray, " n"]) -> Int[np.ndarray, "n 4"]:
    """The words of each phrase, padded with zeros."""
    return np.ascontiguousarray(phrases, "<u8").view("<u2").reshape(-1, MAX_PHRASE)


def lengths(phrases: UInt64[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    limits = np.array([1 << WORD_BITS * place for place in range(MAX_PHRASE)], np.uint64)
    return np.searchsorted(limits, phrases, side="right")


def append(
    phrases: UInt64[np.ndarray, " n"], length: Int[np.ndarray, " n"] | int, more: np.ndarray
) -> UInt64[np.ndarray, " n"]:
    """Each phrase, of the given length, followed by another."""
    return phrases | more.astype(np.uint64) << np.asarray(length * WORD_BITS, np.uint64)


def ngrams(words: Int[np.ndarray, " tokens"]) -> UInt64[np.ndarray, "4 tokens"]:
    """The phrase of each length that starts at each token; EMPTY if it would leave the line."""
    phrases = np.zeros((MAX_PHRASE, len(words)), np.uint64)
    phrases[0] = words
    for length in range(1, MAX_PHRASE):
        shorter, last = phrases[length - 1, :-length], words[length:]
        inside = (shorter != EMPTY) & (last != BOUNDARY)
        phrases[length, :-length] = append(shorter, length, last) * inside
    return phrases
