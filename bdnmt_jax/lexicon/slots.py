"""Slots carry words around the model: names, numbers, rare words and glossary terms.

Training text has some of its rare words replaced by slot characters, so the model learns to
put a slot where such a word belongs. At translation time the slot is filled afterwards.
"""

import dataclasses
import functools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

import regex

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.words import (
    LETTERS,
    SLOTS,
    TOKEN,
    URL,
    WORD,
    WORD_CHARACTER,
    copy_case,
    opens_sentence,
)

_SLOT = regex.compile(f"[{SLOTS}]")
_SPACED_SLOT = regex.compile(f"( ?)([{SLOTS}])")
# Addresses, and numbers such as 3.5 or 1,000, travel whole.
_WHOLE = rf"{URL}|[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+|\d+(?:[.,:/]\d+)+(?!{WORD_CHARACTER})"
_UNIT = regex.compile(rf"(?P<whole>{_WHOLE})|{TOKEN.pattern}")
_words = functools.lru_cache(maxsize=1 << 16)(WORD.findall)  # Much faster on forms than on lines.
_NAME_GAPS = "", " ", "-", ".", ". ", "'", "/"
# Marks that differ by keyboard alone. One that the corpus lacks is read as the one that it has.
_VARIANTS = "'’‘ʼ´", '"“”„«»', "-‐‑–—"

# A word seen fewer times than this is not left to the model.
KNOWN_WORD = 5
KNOWN_NAME = 8  # Names and numbers: one wrong letter spoils them.
KNOWN_TRANSLATION = 5


class RareWords:
    """Puts slots into training text.

    Each word of the vocabulary gets half a slot in the whole corpus. Slots then stand mostly for
    rare words, as they will in use, and the model still sees those words spelled out.
    """

    def __init__(self, counts: Mapping[str, int], rng: random.Random) -> None:
        self._counts, self._rng = counts, rng
        self._kept = functools.lru_cache(maxsize=1 << 16)(self._chance_of_no_slot)

    def hide(self, sides: Sequence[str]) -> list[str]:
        """Takes a line, or a parallel pair, in which both sides must have the word."""
        sides = [_SLOT.sub("", side) for side in sides]
        # One draw settles most lines, which get no slot. In the others it also picks the first.
        draw = self._rng.random()
        if draw < math.prod(map(self._kept, sides[0].split())):
            return sides
        words = [[word for form in side.split() for word in _words(form)] for side in sides]
        rare = []
        for word in words[0]:
            if (draw := draw / self._kept(word)) >= 1:
                rare.append(word)
                draw = self._rng.random()
        rare = [word for word in rare if all(side.count(word) == 1 for side in words)]
        first = self._rng.randrange(len(SLOTS))
        slots = {word: SLOTS[(first + index) % len(SLOTS)] for index, word in enumerate(rare)}
        return [WORD.sub(lambda match: slots.get(match[0], match[0]), side) for side in sides]

    def _chance_of_no_slot(self, form: str) -> float:
        return math.prod(1 - 0.5 / self._counts.get(word.lower(), 1) for word in _words(form))


@dataclasses.dataclass(frozen=True)
class Hidden:
    """A sentence with slots, and what to put in each slot, in the sentence's order."""

    text: str
    fillers: list[str]
    capitalised: bool = False
    unanchored: str = ""  # The same slots, with all other words still in the source language.

    def fill(self, translation: str) -> str:
        """Uses every filler exactly once, even if the model has dropped or repeated a slot."""
        waiting = list(zip(_SLOT.finditer(self.text), self.fillers, strict=True))

        def take(match: regex.Match[str]) -> str:
            for index, (slot, filler) in enumerate(waiting):
                if slot[0] == match[2]:
                    del waiting[index]
                    # Slots stand for whole words, so one never runs into a letter.
                    before = match.string[: match.start()][-1:]
                    glued = not match[1] and (WORD.match(before) or _SLOT.match(before))
                    return (" " if glued else match[1]) + filler
            return ""

        words = _SPACED_SLOT.sub(take, translation).strip().split(" ")
        for slot, filler in waiting:
            place = round(slot.start() / len(self.text) * len(words))
            # The last word stays last if it carries the closing mark.
            words.insert(min(place, len(words) - (not words[-1][-1:].isalnum())), filler)
        filled = " ".join(words).strip()
        opens_with_slot = _SLOT.match(translation.lstrip())
        recase = self.capitalised and opens_with_slot and words[0].islower()
        return copy_case("A", filled) if recase else filled


@dataclasses.dataclass(frozen=True)
class Bypass:
    """Decides which words of a source sentence go around the model."""

    source_counts: Mapping[str, int]
    target_counts: Mapping[str, int]
    lookup: Callable[[str], str] | None  # Returns the word itself if it has no translation.
    anchored: bool  # Whether the model can read target words among the source's.

    def hide(self, sentence: str, glossary: Lexicon | None = None) -> Hidden:
        text, unanchored, fillers, done = "", "", list[str](), 0
        for start, end, filler, slotted in self._replacements(sentence, glossary):
            gap = sentence[done:start]
            copied = filler == sentence[start:end]
            if not slotted:
                text += gap + filler
                unanchored += sentence[done:end]
            elif copied and gap in _NAME_GAPS and text and _continues(text, fillers, sentence):
                fillers[-1] += gap + filler  # The parts of a name keep their order.
            else:
                slot = gap + SLOTS[len(fillers) % len(SLOTS)]
                text, unanchored = text + slot, unanchored + slot
                fillers.append(filler)
            done = end
        rest = sentence[done:]
        return Hidden(text + rest, fillers, opens_sentence(sentence), unanchored + rest)

    def _replacements(
        self, sentence: str, glossary: Lexicon | None
    ) -> Iterator[tuple[int, int, str, bool]]:
        """Yields (start, end, replacement, whether it goes into a slot)."""
        units = list(_UNIT.finditer(sentence))
        done = 0
        for index, unit in enumerate(units):
            if unit.start() < done:
                continue
            if glossary and (term := _longest_term(glossary, units[index : index + 12])):
                done, translation = term
                yield unit.start(), done, translation, True
            elif unit["whole"] or _SLOT.match(unit[0]):
                yield unit.start(), unit.end(), unit[0], True
            elif replacement := self._replace(unit[0], first=index == 0):
                yield unit.start(), unit.end(), *replacement

    def _replace(self, word: str, *, first: bool) -> tuple[str, bool] | None:
        count = self.source_counts.get(word.lower(), 0)
        symbol = not LETTERS.fullmatch(word)
        name = symbol or (word[0].isupper() and not first)
        if count >= (KNOWN_NAME if name else KNOWN_WORD):
            return None
        for variants in _VARIANTS:
            if word in variants:
                usual = max(variants, key=lambda mark: self.source_counts.get(mark, 0))
                if self.source_counts.get(usual, 0) >= KNOWN_NAME:
                    return usual, False
        if self.lookup is None:
            return (word, True) if symbol or (name and not count) else None
        translation = self.lookup(word)
        if translation == word:
            return word, True
        tokens = TOKEN.findall(translation.lower())
        known = all(self.target_counts.get(token, 0) >= KNOWN_TRANSLATION for token in tokens)
        if known and (self.anchored or count):
            return (translation, False) if self.anchored else None
        if first and word.istitle() and (lower := self.lookup(word.lower())) != word.lower():
            translation = lower  # `fill` restores the capital if the word stays first.
        return translation, True


def _continues(text: str, fillers: list[str], sentence: str) -> bool:
    """Whether `text` ends with a slot whose filler was copied from the sentence."""
    return text[-1] in SLOTS and fillers[-1] in sentence


def _longest_term(glossary: Lexicon, units: list[regex.Match[str]]) -> tuple[int, str] | None:
    """The end and the translation of the longest glossary term that starts at the first unit."""
    for last in reversed(units):
        if translations := glossary.translations(last.string[units[0].start() : last.end()]):
            return last.end(), translations[0]
    return None
