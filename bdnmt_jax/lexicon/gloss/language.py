"""What the gloss keeps about one language, to read and write it."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Container, Sequence
from typing import Any, Self

from bdnmt_jax.lexicon.gloss.lemmas import Lemmatiser, learn_endings
from bdnmt_jax.lexicon.gloss.spelling import Spelling, Tokeniser
from bdnmt_jax.lexicon.gloss.vocabulary import Vocabulary
from bdnmt_jax.text.words import TOKEN

SPELLING_LINES = 50_000


@dataclasses.dataclass(frozen=True)
class Language:
    counts: dict[str, int]  # Of lower-cased `TOKEN`s, in the whole corpus.
    tokenise: Tokeniser
    vocabulary: Vocabulary
    spelling: Spelling
    lemmatise: Lemmatiser

    @classmethod
    def fit(
        cls, code: str, corpus: Sequence[str], sample: Sequence[str], headwords: Collection[str]
    ) -> Self:
        """Counts tokens in the whole corpus, and learns the rest from a sample of its lines."""
        counts: collections.Counter[str] = collections.Counter()
        for chunk, count in _count_chunks(corpus).items():
            for token in TOKEN.findall(chunk):
                counts[token.lower()] += count
        tokenise = Tokeniser([word for word in headwords if "-" in word])
        tokens: collections.Counter[str] = collections.Counter()
        for chunk, count in _count_chunks(sample).items():
            for token in tokenise(chunk):
                tokens[token] += count
        vocabulary = Vocabulary.fit(tokens)
        return cls(
            dict(counts),
            tokenise,
            vocabulary,
            Spelling.fit(sample[:SPELLING_LINES], tokenise),
            Lemmatiser(code, headwords, learn_endings(code, headwords, vocabulary.words)),
        )

    def write(self, phrase: int) -> list[str]:
        """The tokens of a packed phrase, in their usual case."""
        return [self.spelling.cases.get(word, word) for word in self.vocabulary.text(phrase)]

    def is_common(self, word: str) -> bool:
        """Whether a folded word is usually written in lower case, as names and marks are not."""
        usual = self.spelling.cases.get(word, word)
        return usual == usual.lower() and any(map(str.isalpha, word))

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.lemmatise.language,
            "endings": self.lemmatise.endings,
            "compounds": sorted(self.tokenise.compounds),
            "counts": self.counts,
            "words": self.vocabulary.words,
            "spelling": vars(self.spelling),
        }

    @classmethod
    def from_json(cls, record: dict[str, Any], headwords: Container[str]) -> Self:
        return cls(
            record["counts"],
            Tokeniser(record["compounds"]),
            Vocabulary(record["words"]),
            Spelling(**record["spelling"]),
            Lemmatiser(record["code"], headwords, record["endings"]),
        )


def _count_chunks(lines: Sequence[str]) -> collections.Counter[str]:
    """Counts what lies between spaces, which is far quicker than tokenising every line."""
    return collections.Counter(itertools.chain.from_iterable(map(str.split, lines)))
