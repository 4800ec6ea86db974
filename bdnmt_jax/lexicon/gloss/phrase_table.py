"""What the search reads, and what it returns."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt64

from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY

COPY = -1  # In place of a row of the table: the word passes through.


@dataclasses.dataclass(frozen=True)
class PhraseTable:
    """What a source phrase may become, and what a change of order costs.

    Rows are sorted by source. An EMPTY source inserts a word; an EMPTY target drops one.
    """

    sources: UInt64[np.ndarray, "rows"]
    targets: UInt64[np.ndarray, "rows"]
    scores: Float[np.ndarray, "rows"]
    estimates: Float[np.ndarray, "rows"]  # The score plus the language model's, out of context.
    # Translating word b before an earlier word a scores waits[a] + leads[b].
    waits: Float[np.ndarray, "words"]
    leads: Float[np.ndarray, "words"]

    def translates(self, words: Int[np.ndarray, "queries"]) -> Bool[np.ndarray, "queries"]:
        """Whether each word has a row of its own."""
        return np.isin(words.astype(np.uint64), self.sources)

    def phrases(
        self, rows: Int[np.ndarray, "queries"]
    ) -> tuple[UInt64[np.ndarray, "queries"], UInt64[np.ndarray, "queries"]]:
        """The source and target of each row. Both are EMPTY for COPY, which is the last index."""
        empty = np.uint64(EMPTY)
        return np.append(self.sources, empty)[rows], np.append(self.targets, empty)[rows]


class Steps(NamedTuple):
    """Translations of lines, in the order of output. Each line ends with its boundary's step."""

    starts: Int[np.ndarray, "steps"]  # The first source token that the step translates.
    rows: Int[np.ndarray, "steps"]  # The row of the table, or COPY.
