"""Chooses and corrupts the tokens that a masked language model predicts (Devlin et al. 2019)."""

import math

import numpy as np
from jaxtyping import Float

from bdnmt_jax.data.batches import MaskedBatch, Rows
from bdnmt_jax.text.subwords import FIRST_PIECE, MASK


def masked_batch(
    rows: Rows,
    weights: Float[np.ndarray, "rows length"],
    rate: float,
    vocabulary_size: int,
    rng: np.random.Generator,
    alpha: float = 0.0,
) -> MaskedBatch:
    """Picks `rate` of each row's tokens: 80% are masked, 10% replaced at random, 10% kept.

    A fixed count for each row, not a coin for each token, lets the step compute only their logits.
    A token's chance is in proportion to its count in these rows to the power `-alpha`.
    """
    tokens, real = np.array(rows.tokens), np.asarray(rows.segments) > 0
    count, length = tokens.shape
    predictions = math.ceil(rate * length)
    # The first to arrive, of exponential waits, are a weighted sample without replacement.
    waits = rng.exponential(size=tokens.shape) * np.bincount(tokens.ravel())[tokens] ** alpha
    columns = np.argsort(np.where(real, waits, np.inf), axis=1)[:, :predictions]
    wanted = np.floor(rate * real.sum(axis=1) + rng.random(count))
    chosen = np.arange(predictions) < wanted[:, None]

    cells = np.arange(count)[:, None], columns
    labels = tokens[cells]
    fate = rng.random(labels.shape)
    replacements = rng.integers(FIRST_PIECE, vocabulary_size, labels.shape)
    corrupted = np.select([fate < 0.8, fate < 0.9], [MASK, replacements], labels)
    tokens[cells] = np.where(chosen, corrupted, labels)
    return MaskedBatch(
        rows._replace(tokens=tokens), columns.astype(np.int32), labels, weights[cells] * chosen
    )
