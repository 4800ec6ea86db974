"""All that the gloss learns about one language from its own corpus."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Int

from bdnmt_jax.lexicon.language_model import LanguageModel
from bdnmt_jax.lexicon.lemmas import Lemmatiser, learn_endings
from bdnmt_jax.lexicon.spelling import Spelling, Splitter, splitter, tokenise
from bdnmt_jax.lexicon.vocabulary import UNKNOWN, Vocabulary
from bdnmt_jax.text.words import TOKEN

ORDER = 4
MAX_CHARACTERS = 16_000_000  # Of text for the language model, which bounds its memory.
MAX_TOKENS = 100  # A longer line is translated in parts.
SPELLING_LINES = 50_000


@dataclasses.dataclass(frozen=True)
class Language:
    counts: dict[str, int]  # Of lower-cased `TOKEN`s, in the whole corpus.
    split: Splitter
    vocabulary: Vocabulary
    spelling: Spelling
    lemmatiser: Lemmatiser
    model: LanguageModel


def fit_language(
    code: str, corpus: Sequence[str], headwords: Collection[str]
) -> tuple[Language, Int[np.ndarray, " tokens"]]:
    """Returns the language, and the word ids of an even sample of its corpus, shuffled."""
    counts: collections.Counter[str] = collections.Counter()
    chunks = collections.Counter(itertools.chain.from_iterable(map(str.split, corpus)))
    for chunk, count in chunks.items():
        for token in TOKEN.findall(chunk):
            counts[token.lower()] += count

    share = MAX_CHARACTERS / max(sum(map(len, corpus)), MAX_CHARACTERS)
    chosen = np.random.default_rng(0).permutation(len(corpus))[: int(len(corpus) * share) + 1]
    sample = [corpus[index] for index in chosen]
    split = splitter(headwords)
    lines = [part for line in sample for part in parts(tokenise(line, split))]
    vocabulary = Vocabulary.fit(itertools.chain.from_iterable(lines))
    words = vocabulary.encode(lines)
    language = Language(
        dict(counts),
        split,
        vocabulary,
        Spelling.fit(sample[:SPELLING_LINES], split),
        Lemmatiser(code, headwords, learn_endings(code, headwords, vocabulary.words)),
        LanguageModel.fit(words, len(vocabulary), ORDER),
    )
    return language, words


def parts(tokens: list[str]) -> list[list[str]]:
    """Cuts a line into parts short enough to search. A blank line has none."""
    return [tokens[start : start + MAX_TOKENS] for start in range(0, len(tokens), MAX_TOKENS)]
