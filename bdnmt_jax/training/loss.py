"""The cross-entropy of a batch, for the masked LM and for translation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bdnmt_jax.data.batches import Batch, MaskedBatch
from bdnmt_jax.model.dropout import NO_DROPOUT, Dropout
from bdnmt_jax.model.normalising import log_sum_exp, row_sums
from bdnmt_jax.model.transformer import Params, Transformer


class Tally(NamedTuple):
    """Sums over predicted tokens, by their language tag."""

    loss: Float[Array, "tags"]  # Plain cross-entropy: no smoothing and no weights.
    tokens: Float[Array, "tags"]


def summed_loss(
    model: Transformer,
    params: Params,
    batch: Batch,
    dropout: Dropout = NO_DROPOUT,
    label_smoothing: float = 0.0,
) -> tuple[Float[Array, ""], Tally]:
    logits = jnp.asarray(model.apply({"params": params}, batch, dropout))
    if isinstance(batch, MaskedBatch):
        label_smoothing, tags = 0.0, jnp.take_along_axis(batch.inputs.tags, batch.columns, axis=1)
    else:
        tags = jnp.asarray(batch.target.tags)
    smoothed, plain = _cross_entropy(logits, jnp.asarray(batch.labels), label_smoothing)
    by_tag = jax.nn.one_hot(tags, model.architecture.tags) * (batch.weights > 0)[..., None]
    tally = Tally((by_tag * plain[..., None]).sum((0, 1)), by_tag.sum((0, 1)))
    return (smoothed * batch.weights).sum(), tally


def _cross_entropy(
    logits: Float[Array, "rows length vocabulary"], labels: Array, smoothing: float
) -> tuple[Float[Array, "rows length"], Float[Array, "rows length"]]:
    """With and without label smoothing."""
    log_total = log_sum_exp(logits)
    right = jnp.take_along_axis(logits, labels[..., None], axis=-1)[..., 0]
    plain = log_total - right
    return plain + smoothing * (right - row_sums(logits)[..., 0] / logits.shape[-1]), plain
