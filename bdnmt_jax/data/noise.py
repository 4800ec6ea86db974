"""Input noise for denoising and back-translation (Lample et al. 2018)."""

import dataclasses

import numpy as np

from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import MASK, Tokenizer, is_slot, word_starts


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise:
    """Shuffles, drops, blanks and inserts words. The default changes nothing."""

    shuffle: float = 0.0  # Sorts by place + U[0, shuffle), so a word moves less far than this.
    drop: float = 0.0
    blank: float = 0.0  # Replaces by the mask token.
    insert: float = 0.0  # Adds a frequent word from another sentence (Kim et al. 2018).
    whole_words: bool = True  # XLM noises subword pieces instead.

    def apply(self, sentences: Ragged, tokenizer: Tokenizer, rng: np.random.Generator) -> Ragged:
        """Never empties a sentence, and never loses or adds a slot."""
        tokens = sentences.values
        if not len(tokens) or not (self.shuffle or self.drop or self.blank or self.insert):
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
        if self.insert and len(pool := _frequent(words, free)):
            hosts = np.flatnonzero(rng.random(count) < self.insert)
            chosen = np.concatenate([hosts, chosen])
            contents = np.concatenate([rng.choice(pool, len(hosts)), contents])

        order = np.lexsort((places[chosen], owners[chosen]))
        noisy = Ragged.concatenate([words, Ragged.from_lists([[MASK]])]).take(contents[order])
        lengths = np.bincount(owners[chosen][order], noisy.lengths, len(sentences))
        return Ragged.from_lengths(noisy.values, lengths.astype(np.int64))


def _frequent(words: Ragged, free: np.ndarray) -> np.ndarray:
    """The one-piece words that each make up over 0.5% of the text: in effect, function words."""
    single = np.flatnonzero((words.lengths == 1) & free)
    tokens = words.values[words.offsets[single]]
    return single[np.bincount(tokens)[tokens] > 0.005 * len(words)]
