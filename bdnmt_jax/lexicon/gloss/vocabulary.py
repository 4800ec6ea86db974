"""Word ids for the gloss, and phrases of up to four of them packed into one integer."""

import collections
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
from jaxtyping import Int, Integer, UInt64

from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY
from bdnmt_jax.lexicon.gloss.spelling import fold, is_number
from bdnmt_jax.text.words import SLOTS

UNKNOWN, NUMBER = 1, 2
RESERVED = ("<boundary>", "<unknown>", "<number>")
WORD_BITS = 16
MAX_PHRASE = 4
OWN_CLASSES = 60
ENDING_SHARE = 0.005  # Of the vocabulary, for an ending to have a class.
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
    def fit(cls, tokens: Mapping[str, int]) -> Self:
        counts: collections.Counter[str] = collections.Counter()
        for token, count in tokens.items():
            if not is_number(token) and token not in SLOTS:
                counts[fold(token)] += count
        common = counts.most_common((1 << WORD_BITS) - len(RESERVED))
        return cls([*RESERVED, *(word for word, _ in common)])

    def encode(self, lines: Iterable[Sequence[str]]) -> Int[np.ndarray, "tokens"]:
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

    def classes(self) -> Int[np.ndarray, "words"]:
        """Rough parts of speech: a frequent word stands alone, the others group by ending."""
        rest = self.words[OWN_CLASSES:]
        endings = collections.Counter(word[-length:] for word in rest for length in (1, 2, 3))
        names = self.words[:OWN_CLASSES]
        threshold = max(len(rest) * ENDING_SHARE, 2)
        for word in rest:
            common = (
                word[-length:] for length in (3, 2, 1) if endings[word[-length:]] >= threshold
            )
            names.append("-" + next(common, ""))
        return np.unique(names, return_inverse=True)[1].astype(np.int32)

    def __len__(self) -> int:
        return len(self.words)

    def _id(self, token: str) -> int:
        return self.ids.get(fold(token)) or (NUMBER if is_number(token) else UNKNOWN)


def unpack(phrases: UInt64[np.ndarray, "phrases"]) -> Int[np.ndarray, "phrases 4"]:
    """The words of each phrase, padded with zeros."""
    return np.ascontiguousarray(phrases, "<u8").view("<u2").reshape(-1, MAX_PHRASE)


def lengths(phrases: UInt64[np.ndarray, "*phrases"]) -> Int[np.ndarray, "*phrases"]:
    limits = np.array([1 << WORD_BITS * place for place in range(MAX_PHRASE)], np.uint64)
    return np.searchsorted(limits, phrases, side="right")


def append(
    phrases: UInt64[np.ndarray, "phrases"],
    length: Int[np.ndarray, "phrases"] | int,
    more: Integer[np.ndarray, "phrases"],
) -> UInt64[np.ndarray, "phrases"]:
    """Each phrase, of the given length, followed by another."""
    return phrases | more.astype(np.uint64) << np.asarray(length * WORD_BITS, np.uint64)


def distinct_pairs(
    pairs: UInt64[np.ndarray, "2 pairs"],
) -> tuple[UInt64[np.ndarray, "2 distinct"], Int[np.ndarray, "pairs"]]:
    """The sorted distinct columns, and where each column is among them."""
    (firsts, rows), (seconds, columns) = (np.unique(side, return_inverse=True) for side in pairs)
    width = max(len(seconds), 1)
    cells, index = np.unique(rows * width + columns, return_inverse=True)
    return np.stack([firsts[cells // width], seconds[cells % width]]), index


def ngrams(words: Int[np.ndarray, "tokens"]) -> UInt64[np.ndarray, "4 tokens"]:
    """The phrase of each length that starts at each token; EMPTY if it would leave the line."""
    phrases = np.zeros((MAX_PHRASE, len(words)), np.uint64)
    phrases[0] = words
    for length in range(1, MAX_PHRASE):
        shorter, last = phrases[length - 1, :-length], words[length:]
        inside = (shorter != EMPTY) & (last != BOUNDARY)
        phrases[length, :-length] = append(shorter, length, last) * inside
    return phrases
