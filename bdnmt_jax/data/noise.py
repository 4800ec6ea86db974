"""Input noise for denoising and back-translation (Lample et al. 2018)."""

import dataclasses

import numpy as np

from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import MASK, Tokenizer, is_slot, word_starts


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise:
    """Shuffles, drops and blanks words. The default changes nothing."""

    shuffle: float = 0.0  # Sorts by place + U[0, shuffle), so a word moves less far than this.
    drop: float = 0.0
    blank: float = 0.0  # Replaces by the mask token.
    whole_words: bool = True  # XLM noises subword pieces instead.

    def apply(self, sentences: Ragged, tokenizer: Tokenizer, rng: np.random.Generator) -> Ragged:
        """Never empties a sentence, and never loses a slot."""
        tokens = sentences.values
        if not len(tokens) or not (self.shuffle or self.drop or self.blank):
            return sentences
        starts = word_starts(tokenizer.kinds[tokens]) | (sentences.positions == 0)
        begins = np.flatnonzero(starts) if self.whole_words else np.arange(len(tokens))
        words = Ragged(tokens, np.append(begins, len(tokens)))
        owners, count = sentences.owners[begins], len(words)
        free = words.count(is_slot(tokens)) == 0

        kept = (rng.random(count) >= self.drop) | ~free
        kept |= np.bincount(owners[kept], minlength=len(sentences))[owners] == 0
        blanked = (rng.random(count) < self.blank) & free
        places = np.arange(count) + rng.random(count) * self.shuffle

        chosen = np.flatnonzero(kept)
        contents = np.where(blanked, count, np.arange(count))[chosen]
        order = np.lexsort((places[chosen], owners[chosen]))
        noisy = Ragged.concatenate([words, Ragged.from_lists([[MASK]])]).take(contents[order])
        lengths = np.bincount(owners[chosen][order], noisy.lengths, len(sentences))
        return Ragged.from_lengths(noisy.values, lengths.astype(np.int64))
