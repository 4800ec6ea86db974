"""A dictionary as arrays over subword ids, and the one kernel that substitutes with it."""

import dataclasses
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
        hashes = _hash_spans(keys.values, keys.offsets[:-1], keys.offsets[1:], np)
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

        Returns the output and its true length. Under `jit`, give a `capacity`: the output is
        padded to it, and a length above it tells that the output did not fit.
        """
        size = len(tokens)
        starts = word_starts(xp.asarray(self.kinds)[tokens], xp)
        # Entry w of the arrays below is word w; entries past the last word are empty.
        words = xp.arange(size)
        bounds = xp.where(words < starts.sum(), xp.argsort(~starts, stable=True), size)
        bounds = xp.concatenate([bounds, xp.full(self.phrase_words, size)])
        begin = bounds[:size]

        key, span = self._match(tokens, bounds, xp)
        visited = _visited(span, xp) if self.phrase_words > 1 else True
        choice = xp.asarray(self.first_choice)[key]
        if draws is not None:
            choice += (draws[:, None] >= xp.asarray(self.thresholds)[key]).sum(axis=1)

        # Every output token is copied from one pool: the input, then all translations.
        pool = xp.concatenate([tokens, xp.asarray(self.choices.values)])
        found = key >= 0
        offsets = xp.asarray(self.choices.offsets)
        source = xp.where(found, size + offsets[choice], begin)
        stop = xp.where(found, size + offsets[choice + 1], bounds[1 : size + 1])
        length = (stop - source) * visited
        ends = xp.cumsum(length)
        places = xp.arange(ends[-1] if capacity is None else capacity)
        word = xp.minimum(xp.searchsorted(ends, places, side="right"), size - 1)
        inside = places < ends[-1]
        index = xp.where(inside, (stop - ends)[word] + places, 0)
        return xp.where(inside, pool[index], PAD), ends[-1]

    def _match(
        self, tokens: Int[np.ndarray, "tokens"], bounds: Int[np.ndarray, "bounds"], xp: ModuleType
    ) -> tuple[Int[np.ndarray, "tokens"], Int[np.ndarray, "tokens"]]:
        """The longest key that starts at each word (or -1), and how many words it spans."""
        size, columns = len(tokens), xp.arange(self.keys.shape[1])
        hashes, keys = xp.asarray(self.hashes), xp.asarray(self.keys)
        begin = bounds[:size]
        window = tokens[xp.minimum(begin[:, None] + columns, size - 1)]
        key, span = xp.full(size, -1), xp.ones(size, int)
        for words in range(1, self.phrase_words + 1):
            end = bounds[words : size + words]
            text = xp.where(columns < (end - begin)[:, None], window, -1)
            first = xp.searchsorted(hashes, _hash_spans(tokens, begin, end, xp))
            for probe in range(self.probes):
                candidate = xp.minimum(first + probe, len(hashes) - 1)
                # Hashes collide, so the ids decide.
                hit = (keys[candidate] == text).all(axis=1) & (end - begin <= len(columns))
                key, span = xp.where(hit, candidate, key), xp.where(hit, words, span)
        return key, span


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


def _hash_spans(
    tokens: Int[np.ndarray, "tokens"],
    begin: Int[np.ndarray, "spans"],
    end: Int[np.ndarray, "spans"],
    xp: ModuleType,
) -> UInt32[np.ndarray, "spans"]:
    """An order-sensitive hash of each `tokens[begin:end]`, from two running sums."""
    mixed = tokens.astype(np.uint32) * np.uint32(0x9E3779B1)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B)
    mixed ^= mixed >> 13

    def span_sums(terms: UInt32[np.ndarray, "tokens"]) -> UInt32[np.ndarray, "spans"]:
        sums = xp.concatenate([xp.zeros(1, np.uint32), xp.cumsum(terms, dtype=np.uint32)])
        return sums[end] - sums[begin]

    plain = span_sums(mixed)
    placed = span_sums(mixed * xp.arange(len(tokens), dtype=np.uint32))
    return plain + (placed - plain * begin.astype(np.uint32)) * np.uint32(0xC2B2AE34)


def _visited(span: Int[np.ndarray, "words"], xp: ModuleType) -> Bool[np.ndarray, "words"]:
    """The words that a reader lands on who starts at the first and skips each one's span."""
    words = xp.arange(len(span))
    jump = xp.append(xp.minimum(words + span, len(span)), len(span))
    path = xp.zeros(1, int)
    while len(path) <= len(span):  # Doubling the stride takes log(words) steps.
        path, jump = xp.concatenate([path, jump[path]]), jump[jump]
    return path[xp.searchsorted(path, words)] == words
