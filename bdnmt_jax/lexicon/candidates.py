"""Which words of two corpora might translate each other."""

import collections
import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, UInt64

from bdnmt_jax.lexicon.language import Language
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.spelling import tokenise
from bdnmt_jax.lexicon.vocabulary import EMPTY, RESERVED

# How much each kind of evidence for a pair is trusted before the corpora are read.
LISTED, INFLECTED, SAME_SPELLING, GUESSED, UNMATCHED = 1.0, 0.2, 0.1, 0.003, 0.03
FREQUENT_WORDS = 40  # Any of these may translate any other, or nothing.

Pair = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Candidates:
    """Pairs of packed phrases, one of each language; mostly single words."""

    phrases: UInt64[np.ndarray, "2 pairs"]
    trust: Float[np.ndarray, " pairs"]
    backed: Bool[np.ndarray, " pairs"]  # By the dictionary, directly or through lemmas.


def find_candidates(
    lexicons: tuple[Lexicon, Lexicon], languages: tuple[Language, Language]
) -> Candidates:
    first, second = (language.vocabulary for language in languages)
    trust: dict[Pair, float] = {}
    frequent = [
        range(len(RESERVED), min(len(RESERVED) + FREQUENT_WORDS, len(vocabulary)))
        for vocabulary in (first, second)
    ]
    trust |= {(a, b): GUESSED for a in frequent[0] for b in frequent[1]}
    trust |= {(a, EMPTY): UNMATCHED for a in frequent[0]}
    trust |= {(EMPTY, b): UNMATCHED for b in frequent[1]}
    for word in first.words[len(RESERVED) :]:
        if word in second.ids:
            trust[first.ids[word], second.ids[word]] = SAME_SPELLING if word.isalpha() else LISTED

    backed: dict[Pair, float] = {}
    for a, b, weight in _dictionary_pairs(lexicons[0], *languages):
        backed[a, b] = max(weight, backed.get((a, b), 0))
    for b, a, weight in _dictionary_pairs(lexicons[1], *languages[::-1]):
        backed[a, b] = max(weight, backed.get((a, b), 0))
    trust |= backed
    return Candidates(
        np.array(list(trust), np.uint64).reshape(-1, 2).T,
        np.array(list(trust.values())),
        np.array([pair in backed for pair in trust], bool),
    )


def _dictionary_pairs(
    lexicon: Lexicon, source: Language, target: Language
) -> Iterator[tuple[int, int, float]]:
    """Yields the entries that both corpora show, and all pairs of their inflected forms."""
    target_forms, lemmatise = _forms(target), functools.cache(target.lemmatiser)
    for lemma, forms in _forms(source).items():
        headwords = dict.fromkeys([lemma, *(source.vocabulary.words[form] for form in forms)])
        lemmas = dict.fromkeys(
            lemmatise(translation.lower())
            for headword in headwords
            for translation in lexicon.entries.get(headword, ())
        )
        for other in lemmas:
            yield from ((a, b, INFLECTED) for a in forms for b in target_forms.get(other, ()))
    for headword, translations in lexicon.entries.items():
        if headword.isalpha() and headword not in source.vocabulary.ids:
            continue
        if a := source.vocabulary.phrase(tokenise(headword, source.split)):
            for translation in translations:
                if b := target.vocabulary.phrase(tokenise(translation, target.split)):
                    yield a, b, LISTED


def _forms(language: Language) -> dict[str, list[int]]:
    """The corpus's words by lemma."""
    forms = collections.defaultdict(list)
    for index in range(len(RESERVED), len(language.vocabulary)):
        forms[language.lemmatiser(language.vocabulary.words[index])].append(index)
    return forms
