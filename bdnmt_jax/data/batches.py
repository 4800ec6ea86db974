"""The arrays that a train step takes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

Ids = Int[Array | np.ndarray, "rows length"]


class Rows(NamedTuple):
    """Sentences packed side by side into rows of one length."""

    tokens: Ids
    segments: Ids  # Which sentence of its row a token belongs to, from 1; 0 is padding.
    positions: Ids  # Restart at each sentence.
    tags: Ids  # The row of the language embedding.


class TranslationBatch(NamedTuple):
    """Sentence pairs. A pair has the same row and segment on both sides."""

    source: Rows
    target: Rows  # What the decoder reads: the labels, one step late.
    labels: Ids
    weights: Float[Array | np.ndarray, "rows length"]  # Of each label in the loss; 0 on padding.


class MaskedBatch(NamedTuple):
    """Corrupted text, and the few positions of each row that must be predicted."""

    inputs: Rows
    columns: Int[Array | np.ndarray, "rows predictions"]
    labels: Int[Array | np.ndarray, "rows predictions"]
    weights: Float[Array | np.ndarray, "rows predictions"]


Batch = TranslationBatch | MaskedBatch
