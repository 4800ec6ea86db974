"""A dictionary as arrays over subword ids, and the one kernel that substitutes with it."""

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int, UInt32

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, PAD, Tokenizer, word_starts
from bdnmt_jax.text.words import TOKEN, copy_case

MAX_PHRASE_WORDS = 6
MAX_TRANSLATIONS = 16
_SIEVED = 12  # The low bits of a hash, which `LookupTable._sieve` ignores.


@dataclasses.dataclass(frozen=True)
class LookupTable:
    """Keys are sorted by hash. A headword has a key for each letter case and spacing."""

    kinds: Int[np.ndarray, "vocabulary"]
    hashes: UInt32[np.ndarray, "keys"]
    keys: Int[np.ndarray, "keys longest"]  # Padded with -1.
    first_choice: Int[np.ndarray, "keys"]  # A key's translations follow this one, best first.
    thresholds: Float[np.ndarray, "keys choices"]  # Their cumulative probabilities.
    choices: Ragged
    phrase_words: int  # The most words in a key.
    probes: int  # The most keys that share a hash.

    @classmethod
    def build(cls, lexicon: Lexicon, tokenizer: Tokenizer) -> Self:
        headwords, translations, weights = _spell_out(lexicon)
        keys, choices = (
            Ragged.concatenate([tokenizer.encode(texts, after_space=way) for way in (True, False)])
            for texts in (headwords, translations)
        )
        # One key that matches nothing spares the kernel a case for an empty table.
        keys = Ragged.concatenate([keys, Ragged.from_lists([[-2]])])
        choices = Ragged.concatenate([choices, Ragged.from_lists([[PAD]])])
        weights = [*weights, *weights, [1.0]]

        counts = np.array([len(row) for row in weights])
        shares = np.zeros((len(weights), counts.max()))
        shares[np.arange(counts.max()) < counts[:, None]] = [w for row in weights for w in row]
        totals = np.cumsum(shares, axis=1)
        hashes = _span_hasher(keys.values, keys.offsets, np)(slice(-1), slice(1, None))
        order = np.argsort(hashes, kind="stable")
        return cls(
            kinds=tokenizer.kinds,
            hashes=hashes[order],
            keys=keys.padded(len(keys), keys.lengths.max(), -1)[order],
            first_choice=(np.cumsum(counts) - counts)[order],
            thresholds=(totals / totals[:, -1:]).astype(np.float32)[order],
            choices=choices,
            phrase_words=max((len(TOKEN.findall(text)) for text in headwords), default=1),
            probes=int(np.unique(hashes, return_counts=True)[1].max()),
        )

    def anchor(self, sentences: Ragged, rng: np.random.Generator | None = None) -> Ragged:
        """Replaces each covered word by its best translation, or by one drawn with `rng`."""
        if not len(sentences):
            return sentences
        stream = sentences.append(END).values
        draws = None if rng is None else rng.random(len(stream), np.float32)
        stream, _ = self.substitute(stream, draws)
        ends = np.flatnonzero(stream == END)
        return Ragged.from_lengths(stream[stream != END], np.diff(ends, prepend=-1) - 1)

    def substitute(
        self,
        tokens: Int[np.ndarray, "tokens"],
        draws: Float[np.ndarray, "tokens"] | None = None,
        capacity: int | None = None,
        xp: ModuleType = np,
    ) -> tuple[Int[np.ndarray, "capacity"], Int[np.ndarray, ""]]:
        """Substitutes from left to right, the longest phrase first, in NumPy or `jax.numpy`.

        Returns the output and its true length. With `jax.numpy`, give a `capacity`: the output is
        padded to it, and a length above it tells that the output did not fit.
        """
        size = len(tokens)
        starts = word_starts(xp.asarray(self.kinds)[tokens], xp)
        # Entry w of the arrays below is word w. Under `jit`, empty words fill them to `size`.
        padding = {} if xp is np else {"size": size, "fill_value": size}
        begin = xp.flatnonzero(starts, **padding)
        bounds = xp.concatenate([begin, xp.full(self.phrase_words, size)])

        key, span = self._match(tokens, bounds, xp)
        visited = _visited(span, xp) if self.phrase_words > 1 else True
        choice = xp.asarray(self.first_choice)[key]
        if draws is not None:
            choice += (draws[: len(key), None] >= xp.asarray(self.thresholds)[key]).sum(axis=1)

        # Every output token is copied from one pool: the input, then all translations.
        pool = xp.concatenate([tokens, xp.asarray(self.choices.values)])
        found = key >= 0
        offsets = xp.asarray(self.choices.offsets)
        source = xp.where(found, size + offsets[choice], begin)
        stop = xp.where(found, size + offsets[choice + 1], bounds[1 : len(begin) + 1])
        length = (stop - source) * visited
        ends = xp.cumsum(length)
        fixed = {} if xp is np else {"total_repeat_length": capacity}
        shifts = xp.repeat(stop - ends, length, **fixed)
        places = xp.arange(len(shifts))
        output = xp.take(pool, shifts + places, mode="clip")
        return xp.where(places < ends[-1], output, PAD), ends[-1]

    def _match(
        self, tokens: Int[np.ndarray, "tokens"], bounds: Int[np.ndarray, "bounds"], xp: ModuleType
    ) -> tuple[Int[np.ndarray, "words"], Int[np.ndarray, "words"]]:
        """The longest key that starts at each word (or -1), and how many words it spans."""
        count = len(bounds) - self.phrase_words
        hasher = _span_hasher(tokens, bounds, xp)
        key, span = xp.full(count, -1), xp.ones(count, int)
        for words in range(1, self.phrase_words + 1):
            first, last = slice(count), slice(words, count + words)
            hashes, begin, end = hasher(first, last), bounds[first], bounds[last]
            if xp is np:  # Free of fixed shapes, it can skip the many spans that are no key.
                found, likely = np.full(count, -1), np.flatnonzero(self._sieve[hashes >> _SIEVED])
                found[likely] = self._find(tokens, hashes[likely], begin[likely], end[likely], xp)
            else:
                found = self._find(tokens, hashes, begin, end, xp)
            key, span = xp.where(found >= 0, found, key), xp.where(found >= 0, words, span)
        return key, span

    def _find(
        self,
        tokens: Int[np.ndarray, "tokens"],
        hashes: UInt32[np.ndarray, "spans"],
        begin: Int[np.ndarray, "spans"],
        end: Int[np.ndarray, "spans"],
        xp: ModuleType,
    ) -> Int[np.ndarray, "spans"]:
        """The key that equals each `tokens[begin:end]`, or -1."""
        longest = self.keys.shape[1]
        places = begin[:, None] + xp.arange(longest)
        text = xp.where(places < end[:, None], xp.take(tokens, places, mode="clip"), -1)
        first, key = xp.searchsorted(xp.asarray(self.hashes), hashes), xp.full(len(begin), -1)
        for probe in range(self.probes):
            # Hashes collide, so the ids decide.
            same = xp.take(self.keys, first + probe, axis=0, mode="clip") == text
            hit = same.all(axis=1) & (end - begin <= longest) & (first + probe < len(self.hashes))
            key = xp.where(hit, first + probe, key)
        return key

    @functools.cached_property
    def _sieve(self) -> Bool[np.ndarray, "prefixes"]:
        """Whether any key's hash starts with these bits."""
        sieve = np.zeros(2 ** (32 - _SIEVED), bool)
        sieve[self.hashes >> _SIEVED] = True
        return sieve


def _spell_out(lexicon: Lexicon) -> tuple[list[str], list[str], list[list[float]]]:
    """Each headword in each letter case; its translations in that case; and their weights."""
    headwords, translations, weights = [], [], []
    for headword, entry in lexicon.entries.items():
        best = lexicon.translations(headword)[:MAX_TRANSLATIONS]
        words = len(TOKEN.findall(headword))
        if not best or words > MAX_PHRASE_WORDS or (words == 1 and best == [headword]):
            continue
        for form in dict.fromkeys([headword, headword.capitalize(), headword.upper()]):
            headwords.append(form)
            translations += [copy_case(form, translation) for translation in best]
            weights.append([entry[translation] for translation in best])
    return headwords, translations, weights


def _span_hasher(
    tokens: Int[np.ndarray, "tokens"], bounds: Int[np.ndarray, "bounds"], xp: ModuleType
) -> Callable[[slice, slice], UInt32[np.ndarray, "spans"]]:
    """Gives an order-sensitive hash of the tokens between two slices of `bounds`."""
    mixed = tokens.astype(np.uint32) * np.uint32(0x9E3779B1)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B)
    mixed ^= mixed >> 13
    plain, placed = (
        xp.concatenate([xp.zeros(1, np.uint32), xp.cumsum(terms, dtype=np.uint32)])[bounds]
        for terms in (mixed, mixed * xp.arange(len(tokens), dtype=np.uint32))
    )
    starts = bounds.astype(np.uint32)

    def hashes(begin: slice, end: slice) -> UInt32[np.ndarray, "spans"]:
        total = plain[end] - plain[begin]
        return total + (placed[end] - placed[begin] - total * starts[begin]) * np.uint32(0xC2B2AE34)

    return hashes


def _visited(span: Int[np.ndarray, "words"], xp: ModuleType) -> Bool[np.ndarray, "words"]:
    """The words that a reader lands on who starts at the first and skips each one's span."""
    words = xp.arange(len(span))
    jump = xp.append(xp.minimum(words + span, len(span)), len(span))
    path = xp.zeros(1, int)
    while len(path) <= len(span):  # Doubling the stride takes log(words) steps.
        path, jump = xp.concatenate([path, jump[path]]), jump[jump]
    return path[xp.searchsorted(path, words)] == words
