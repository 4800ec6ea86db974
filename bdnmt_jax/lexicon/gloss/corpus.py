"""One language's corpus as word ids, with the statistics that fitting needs."""

from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Float, Int, UInt64

from bdnmt_jax.lexicon.gloss.language import Language
from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY, LanguageModel
from bdnmt_jax.lexicon.gloss.search import cut_line
from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY, ngrams

ORDER = 4
MAX_CHARACTERS = 16_000_000  # A larger corpus is sampled, which bounds time and memory.


class Corpus:
    """The lines are shuffled, so any run of them is a fair sample."""

    def __init__(self, code: str, lines: Sequence[str], headwords: Collection[str]) -> None:
        share = MAX_CHARACTERS / max(sum(map(len, lines)), MAX_CHARACTERS)
        chosen = np.random.default_rng(0).permutation(len(lines))[: int(len(lines) * share) + 1]
        sample = [lines[index] for index in chosen.tolist()]
        self.language = Language.fit(code, lines, sample, headwords)
        vocabulary = self.language.vocabulary
        words = vocabulary.encode(
            part for line in sample for part in cut_line(self.language.tokenise(line))
        )
        self.words = words if len(words) else vocabulary.encode([[]])
        self.model = LanguageModel.fit(self.words, vocabulary.classes(), ORDER)
        self.phrases, self.counts = np.unique(ngrams(self.words), return_counts=True)
        self._position = 0

    def shares(self, phrases: UInt64[np.ndarray, "phrases"]) -> Float[np.ndarray, "phrases"]:
        """The share of tokens at which each phrase starts. The empty one starts at them all."""
        places = np.searchsorted(self.phrases, phrases).clip(max=len(self.phrases) - 1)
        counts = self.counts[places] * (self.phrases[places] == phrases)
        return np.where(phrases == EMPTY, 1.0, counts / len(self.words))

    def read(self, tokens: int) -> Int[np.ndarray, "tokens"]:
        """The next whole lines, up to this many tokens, going round the corpus at most once."""
        words = np.roll(self.words, -self._position)[:tokens]
        words = words[: np.flatnonzero(words == BOUNDARY)[-1] + 1]
        self._position += len(words)
        return words


Corpora = tuple[Corpus, Corpus]
