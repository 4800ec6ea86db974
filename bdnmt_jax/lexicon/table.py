"""A dictionary as arrays over subword ids, and the one kernel that substitutes with it."""

import dataclasses
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.trie import NOWHERE, Trie
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import PAD, Tokenizer, word_starts
from bdnmt_jax.text.words import TOKEN, copy_case

MAX_PHRASE_WORDS = 6
MAX_TRANSLATIONS = 16

Tokens = Int[np.ndarray, "tokens"]
Flags = Bool[np.ndarray, "tokens"]
Edges = Bool[np.ndarray, "tokens+1"]  # Before each token, and after the last.
Places = Int[np.ndarray, "candidates"]


class Entries(NamedTuple):
    """A lexicon in ids. A headword has a key for each letter case and spacing."""

    keys: Ragged
    translations: Ragged  # Those of each key in turn, best first.
    weights: Ragged  # For each key, those of its translations.

    @classmethod
    def encode(cls, lexicon: Lexicon, tokenizer: Tokenizer) -> Self:
        headwords, translations, weights = _spell_out(lexicon)
        keys, encoded = (
            Ragged.concatenate([tokenizer.encode(texts, after_space=way) for way in (True, False)])
            for texts in (headwords, translations)
        )
        flat = np.array([weight for row in 2 * weights for weight in row])
        return cls(keys, encoded, Ragged.from_lengths(flat, np.array([*map(len, 2 * weights)])))


@dataclasses.dataclass(frozen=True)
class LookupTable:
    """Each token is replaced by a choice: itself, a translation, or nothing if a key covers it."""

    kinds: Int[np.ndarray, "vocabulary"]
    opens_phrase: Bool[np.ndarray, "vocabulary"]
    trie: Trie
    first_choice: Int[np.ndarray, "nodes"]  # The best translation of the key that ends here, or 0.
    spans: Int[np.ndarray, "nodes"]  # That key's tokens.
    is_phrase: Bool[np.ndarray, "nodes"]  # Whether it has several words.
    choices: Ragged  # Every token alone, then nothing, then the translations.
    thresholds: Float[np.ndarray, "choices"]  # `first_choice`, plus the odds of the better ones.
    longest: int = dataclasses.field(metadata={"static": True})  # The most tokens in a key.

    @classmethod
    def build(cls, lexicon: Lexicon, tokenizer: Tokenizer) -> Self:
        keys, translations, weights = Entries.encode(lexicon, tokenizer)
        size, usable = tokenizer.size, np.flatnonzero(keys.lengths)
        keys, firsts = keys.take(usable), size + 1 + weights.offsets[:-1]
        trie, nodes = Trie.build(keys, size)
        inner_starts = word_starts(tokenizer.kinds[keys.values]) & (keys.positions > 0)
        phrases = keys.count(inner_starts) > 0

        def by_node(values: np.ndarray, dtype: type) -> np.ndarray:
            return _put(np.zeros(len(trie.parents), dtype), nodes, values, np)

        totals = np.bincount(weights.owners, weights.values)
        shares = weights.values / totals[weights.owners]
        better = np.cumsum(shares) - shares
        better -= better[weights.offsets[weights.owners]]
        unchanged = Ragged(np.arange(size, dtype=np.int32), np.r_[: size + 1, size])
        return cls(
            kinds=tokenizer.kinds,
            opens_phrase=np.isin(np.arange(size), keys.values[keys.offsets[:-1][phrases]]),
            trie=trie,
            first_choice=by_node(firsts[usable], np.int32),
            spans=by_node(keys.lengths, np.int32),
            is_phrase=by_node(phrases, bool),
            choices=Ragged.concatenate([unchanged, translations]),
            thresholds=np.r_[: size + 1, firsts[weights.owners] + better],
            longest=int(keys.lengths.max(initial=1)),
        )

    def anchor(self, sentences: Ragged, rng: np.random.Generator | None = None) -> Ragged:
        """Replaces each covered word by its best translation, or by one drawn with `rng`."""
        if not len(tokens := sentences.values):
            return sentences
        opens = np.zeros(len(tokens) + 1, bool)
        opens[sentences.offsets] = True
        choice = self._choose(tokens.astype(np.intp), opens, np)
        if rng is not None:
            draws = rng.random(len(choice), np.float32)  # Too coarse to round up to 1 in the sum.
            choice = self.thresholds.searchsorted(choice + draws, "right") - 1
        output, ends = self._write(choice, np)
        return Ragged(output, np.append(0, ends)[sentences.offsets])

    def anchor_row(
        self, tokens: Tokens, capacity: int, xp: ModuleType
    ) -> tuple[Int[np.ndarray, "capacity"], Int[np.ndarray, ""]]:
        """`anchor` for one padded sentence, in the fixed shapes that `xp=jax.numpy` needs.

        Also returns the output's true length. One above `capacity` tells that it did not fit.
        """
        opens = xp.arange(len(tokens) + 1) % len(tokens) == 0
        choice = xp.where(tokens == PAD, len(self.kinds), self._choose(tokens, opens, xp))
        output, ends = self._write(choice, xp, total_repeat_length=capacity)
        return xp.where(xp.arange(capacity) < ends[-1], output, PAD), ends[-1]

    def _choose(self, tokens: Tokens, opens: Edges, xp: Any) -> Tokens:
        """From left to right, the longest key first. `opens` marks the edges of sentences."""
        bounds = opens | xp.append(word_starts(xp.take(self.kinds, tokens), xp), True)
        starts, stops = bounds[:-1], bounds[1:]
        choice = xp.take(self.first_choice, tokens) * (starts & stops)
        # Most words are one piece and open no phrase, which settles them.
        places = _candidates(starts & (~stops | xp.take(self.opens_phrase, tokens)), xp)
        nodes = self._longest_keys(tokens, places, opens, bounds, xp) * starts[places]
        best = xp.take(self.first_choice, nodes)
        choice = _put(choice, places, xp.where(best > 0, best, choice[places]), xp)
        covered = self._covered(len(tokens), places, nodes, xp)
        return xp.where(covered, len(self.kinds), xp.maximum(choice, tokens))

    def _longest_keys(
        self, tokens: Tokens, places: Places, opens: Edges, bounds: Edges, xp: Any
    ) -> Places:
        """The node of the longest key of several tokens that starts there and ends with a word."""
        found, readers, nodes = xp.zeros_like(places), xp.arange(len(places)), tokens[places]
        for _ in range(1, min(self.longest, len(tokens))):
            places = places + 1
            following = xp.take(tokens, places, mode="clip")
            nodes = self.trie.follow(nodes, following, xp) * ~opens[places]
            if not len(alive := _candidates(nodes != NOWHERE, xp)):
                break
            readers, places, nodes = readers[alive], places[alive], nodes[alive]
            whole = bounds[places + 1] & (xp.take(self.first_choice, nodes) > 0)
            found = _put(found, readers, xp.where(whole, nodes, found[readers]), xp)
        return found

    def _covered(self, size: int, places: Places, nodes: Places, xp: Any) -> Flags:
        """The tokens of each key that is read, after its first."""
        ends = places + xp.take(self.spans, nodes)
        # Only phrases can overlap in part. One that starts inside another is not read.
        phrases = _candidates(xp.take(self.is_phrase, nodes), xp)
        begin = places[phrases]
        read = _visited(xp.searchsorted(begin, xp.maximum(ends[phrases], begin + 1)), xp)
        reach = xp.maximum.accumulate(_put(ends, phrases, ends[phrases] * read, xp))
        gains = _put(xp.zeros(size + 1, np.int32), places + 1, xp.diff(reach, prepend=0), xp)
        return xp.cumsum(gains[:-1], dtype=np.int32) > xp.arange(size, dtype=np.int32)

    def _write(
        self, choice: Tokens, xp: Any, **fixed: int
    ) -> tuple[Int[np.ndarray, "output"], Tokens]:
        """The choices one after another, and where each of them ends."""
        stops = xp.take(self.choices.offsets[1:], choice)
        lengths = stops - xp.take(self.choices.offsets, choice)
        ends = xp.cumsum(lengths)
        shifts = xp.repeat(stops - ends, lengths, **fixed)
        shifts += xp.arange(len(shifts))
        return xp.take(self.choices.values, shifts, mode="clip"), ends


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


def _candidates(flags: Bool[np.ndarray, "places"], xp: Any) -> Places:
    """NumPy can skip the places that need no work. Fixed shapes must keep them all."""
    return np.flatnonzero(flags) if xp is np else xp.arange(len(flags))


def _put(array: Any, places: Int[np.ndarray, "places"], values: np.ndarray, xp: Any) -> Any:
    if xp is not np:
        return array.at[places].set(values)
    array[places] = values
    return array


def _visited(successors: Int[np.ndarray, "stops"], xp: Any) -> Bool[np.ndarray, "stops"]:
    """Where a reader lands who starts at the first stop and goes from each to its successor."""
    count = len(successors)
    path, jump = xp.zeros(1, int), xp.append(successors, count)
    while len(path) < count:  # Doubling the stride takes log(count) steps.
        path, jump = xp.concatenate([path, jump[path]]), jump[jump]
    return _put(xp.zeros(count + 1, bool), path, np.array(True), xp)[:-1]
