"""Which words of two corpora might translate each other, going by the dictionary and spelling."""

import collections
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, UInt64

from bdnmt_jax.lexicon.gloss.language import Language
from bdnmt_jax.lexicon.gloss.spelling import strip_accents
from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY, RESERVED, distinct_pairs
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.segmenter import plain_mark

# How far each kind of evidence for a pair is trusted before the corpora are read.
LISTED = 1.0
INFLECTED = 0.2
SAME_SPELLING = 0.1
COGNATE = 0.03
UNMATCHED = 0.03
BOTH_FREQUENT = 0.003

FREQUENT_WORDS = 40  # Any of these may translate any other, or nothing.
COGNATE_PREFIX = 4  # Cognates start alike for this many letters,
COGNATE_SHARE = 0.6  # and for this share of the longer word.

Pair = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Candidates:
    """Pairs of packed phrases, one of each language. Most are single words."""

    phrases: UInt64[np.ndarray, "2 pairs"]
    trust: Float[np.ndarray, "pairs"]
    backed: Bool[np.ndarray, "pairs"]  # By the dictionary, directly or through lemmas.

    def select(self, kept: Bool[np.ndarray, "pairs"]) -> Self:
        return type(self)(self.phrases[:, kept], self.trust[kept], self.backed[kept])

    def merge(self, other: Self) -> Self:
        """The pairs of both. Trust adds up."""
        phrases, index = distinct_pairs(np.hstack([self.phrases, other.phrases]))
        trust = np.bincount(index, np.append(self.trust, other.trust))
        return type(self)(
            phrases, trust, np.bincount(index, np.append(self.backed, other.backed)) > 0
        )


def find_candidates(
    lexicons: tuple[Lexicon, Lexicon], first: Language, second: Language
) -> Candidates:
    """Pairs from the dictionaries, pairs spelt alike, and all pairs of frequent words."""
    forms = _forms(first), _forms(second)
    backed = dict.fromkeys(_inflected(lexicons[0], first, second, *forms), INFLECTED)
    backed |= {(a, b): INFLECTED for b, a in _inflected(lexicons[1], second, first, *forms[::-1])}
    backed |= dict.fromkeys(_listed(lexicons[0], first, second), LISTED)
    backed |= {(a, b): LISTED for b, a in _listed(lexicons[1], second, first)}

    frequent = _word_ids(first)[:FREQUENT_WORDS], _word_ids(second)[:FREQUENT_WORDS]
    trust = {(a, b): BOTH_FREQUENT for a in frequent[0] for b in frequent[1]}
    trust |= {(a, EMPTY): UNMATCHED for a in frequent[0]}
    trust |= {(EMPTY, b): UNMATCHED for b in frequent[1]}
    covered = {a for a, _ in backed}, {b for _, b in backed}
    trust |= {
        (a, b): COGNATE
        for a, b in _cognates(first, second)
        if a not in covered[0] or b not in covered[1]
    }
    for a in _word_ids(first):
        word = first.vocabulary.words[a]
        if word in second.vocabulary.ids:
            trust[a, second.vocabulary.ids[word]] = SAME_SPELLING if word.isalpha() else LISTED
    trust |= dict.fromkeys(_marks(first, second), LISTED)
    trust |= {(a, b): LISTED for b, a in _marks(second, first)}
    trust |= backed
    return Candidates(
        np.array(list(trust), np.uint64).reshape(-1, 2).T,
        np.array(list(trust.values())),
        np.array([pair in backed for pair in trust], bool),
    )


def _word_ids(language: Language) -> range:
    return range(len(RESERVED), len(language.vocabulary))


def _forms(language: Language) -> dict[str, list[int]]:
    """The corpus's words by lemma."""
    forms = collections.defaultdict(list)
    for index in _word_ids(language):
        forms[language.lemmatise(language.vocabulary.words[index])].append(index)
    return forms


def _listed(lexicon: Lexicon, source: Language, target: Language) -> Iterator[Pair]:
    """The entries whose words are all in the corpora."""
    for headword, translations in lexicon.entries.items():
        if headword.isalpha() and headword not in source.vocabulary.ids:
            continue
        if a := source.vocabulary.phrase(source.tokenise(headword)):
            for translation in translations:
                if b := target.vocabulary.phrase(target.tokenise(translation)):
                    yield a, b


def _inflected(
    lexicon: Lexicon,
    source: Language,
    target: Language,
    source_forms: dict[str, list[int]],
    target_forms: dict[str, list[int]],
) -> Iterator[Pair]:
    """All pairs of forms of two lemmas that an entry links."""
    lemmatise = functools.cache(target.lemmatise)
    for lemma, forms in source_forms.items():
        translations = dict.fromkeys(
            lemmatise(translation.lower())
            for headword in (lemma, *(source.vocabulary.words[form] for form in forms))
            for translation in lexicon.entries.get(headword, ())
        )
        for translation in translations:
            yield from ((a, b) for a in forms for b in target_forms.get(translation, ()))


def _marks(source: Language, target: Language) -> Iterator[Pair]:
    """Pairs such as `。` and `.`, which no dictionary lists."""
    for a in _word_ids(source):
        word = source.vocabulary.words[a]
        if len(word) == 1 and (mark := plain_mark(word)) and mark in target.vocabulary.ids:
            yield a, target.vocabulary.ids[mark]


def _cognates(first: Language, second: Language) -> Iterator[Pair]:
    """Pairs of common words that differ only in accents and endings."""
    groups: dict[str, tuple[list[tuple[int, str]], ...]] = collections.defaultdict(lambda: ([], []))
    for side, language in enumerate((first, second)):
        for index in _word_ids(language):
            word = language.vocabulary.words[index]
            if len(word) > COGNATE_PREFIX and language.is_common(word):
                bare = strip_accents(word)
                groups[bare[:COGNATE_PREFIX]][side].append((index, bare))
    for firsts, seconds in groups.values():
        for a, one in firsts:
            for b, other in seconds:
                shared = math.ceil(COGNATE_SHARE * max(len(one), len(other)))
                if one[:shared] == other[:shared]:
                    yield a, b
