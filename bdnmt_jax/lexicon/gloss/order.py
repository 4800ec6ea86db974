"""Learns which words change places in translation."""

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.lexicon.gloss.phrase_table import COPY, PhraseTable, Steps
from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY, lengths
from bdnmt_jax.text.ragged import ranges

# A word's odds lean on its class's, those on the language's, and those on FIRST_ODDS.
FIRST_ODDS = 0.1
LANGUAGE_PRIOR = 100
CLASS_PRIOR = 10
WORD_PRIOR = 4
MAX_LOG_ODDS = 0.5


def count_swaps(
    table: PhraseTable, words: Int[np.ndarray, "tokens"], steps: Steps
) -> Int[np.ndarray, "2 2 words"]:
    """How often each word, as the first or second of two neighbours, kept or left their order."""
    sources, targets = table.phrases(steps.rows)
    copied = steps.rows == COPY
    spans = np.where(copied, 1, lengths(sources))
    read = ranges(steps.starts, spans)  # The source tokens, in the order of output.
    read = read[np.repeat(copied | (targets != EMPTY), spans)]  # A dropped word has no place.
    ranks = np.argsort(read)
    placed, swapped = words[read[ranks]], ranks[:-1] > ranks[1:]
    counts = np.zeros((2, 2, len(table.waits)), int)
    for place, neighbours in enumerate((placed[:-1], placed[1:])):
        np.add.at(counts[place], (swapped.astype(int), neighbours), 1)
    return counts


def swap_scores(
    counts: Float[np.ndarray, "2 2 words"], classes: Int[np.ndarray, "words"]
) -> Float[np.ndarray, "2 words"]:
    """The `waits` and `leads` of a table: a pair's two terms add up to its log-odds of a swap."""
    kept, swapped = counts[0].sum(1)
    overall = (swapped + LANGUAGE_PRIOR * FIRST_ODDS) / (kept + LANGUAGE_PRIOR)
    pooled = np.apply_along_axis(lambda row: np.bincount(classes, row)[classes], 2, counts)
    odds = (pooled[:, 1] + CLASS_PRIOR * overall) / (pooled[:, 0] + CLASS_PRIOR)
    odds = (counts[:, 1] + WORD_PRIOR * odds) / (counts[:, 0] + WORD_PRIOR)
    return np.log(odds / np.sqrt(overall)).clip(max=MAX_LOG_ODDS).astype(np.float32)
