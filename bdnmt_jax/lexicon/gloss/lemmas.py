"""The dictionary form of an inflected word."""

import collections
import dataclasses
import functools
from collections.abc import Container, Iterable

import simplemma
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from bdnmt_jax.text.languages import standard_code

MIN_STEM = 3
MIN_STEMS_AN_ENDING = 4


@dataclasses.dataclass(frozen=True)
class Lemmatiser:
    """Asks simplemma or, for a language that it lacks, strips an ending to leave a headword."""

    language: str
    headwords: Container[str]
    endings: dict[str, list[str]]  # An ending, and what may stand in its place in a headword.

    def __call__(self, word: str) -> str:
        """The lemma of a lower-case word, or the word itself."""
        if not word[:1].isalpha():
            return word
        if code := _simplemma_code(self.language):
            return simplemma.lemmatize(word, lang=code).lower()
        if word not in self.headwords:
            for cut in range(len(word) - 1, MIN_STEM - 1, -1):
                for replacement in self.endings.get(word[cut:], ()):
                    if word[:cut] + replacement in self.headwords:
                        return word[:cut] + replacement
        return word


def learn_endings(
    language: str, headwords: Iterable[str], words: Iterable[str]
) -> dict[str, list[str]]:
    """The endings that turn several headwords, less up to two letters, into corpus words."""
    if _simplemma_code(language):
        return {}
    tails = collections.defaultdict(list)
    for headword in headwords:
        for cut in range(max(len(headword) - 2, MIN_STEM + 1), len(headword)):
            tails[headword[:cut]].append(headword[cut:])
        tails[headword].append("")
    rules = collections.Counter(
        (word[cut:], tail)
        for word in words
        for cut in range(MIN_STEM, len(word))
        for tail in tails.get(word[:cut], ())
        if tail[:1] != word[cut]
    )
    endings: dict[str, list[str]] = {}
    for (ending, tail), count in rules.most_common():
        if count >= MIN_STEMS_AN_ENDING:
            endings.setdefault(ending, []).append(tail)
    return endings


@functools.cache
def _simplemma_code(language: str) -> str | None:
    codes = {standard_code(code): code for code in sorted(SUPPORTED_LANGUAGES)}
    return codes.get(standard_code(language))
