"""The two losses and the train step, which compiles once for each."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, UInt32
from ml_collections import ConfigDict

from bdnmt_jax.data.batches import Batch, MaskedBatch
from bdnmt_jax.model.dropout import NO_DROPOUT, Dropout
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params, Transformer
from bdnmt_jax.training.optimizer import make_optimizer


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState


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
    log_total = jax.nn.logsumexp(logits, axis=-1)
    right = jnp.take_along_axis(logits, labels[..., None], axis=-1)[..., 0]
    return log_total - (1 - smoothing) * right - smoothing * logits.mean(-1), log_total - right


class Steps:
    """The compiled functions of a run. All its stages share them."""

    def __init__(self, model: Transformer, placement: Placement, config: ConfigDict) -> None:
        self.model, self.placement = model, placement
        self._optimizer = make_optimizer(config.optimizer, placement)
        self._dropout_rates = config.model.dropout, config.model.attention_dropout
        self._label_smoothing = config.optimizer.label_smoothing
        self._update = jax.jit(self._step, donate_argnums=0, out_shardings=placement.replicated)
        self._start = jax.jit(self._optimizer.init, out_shardings=placement.replicated)
        self._loss = jax.jit(functools.partial(summed_loss, model))

    def initial_params(self, seed: int) -> Params:
        create = jax.jit(self.model.initial_params, out_shardings=self.placement.replicated)
        return dict(create(seed))

    def start(self, params: Params) -> TrainState:
        return TrainState(params, self._start(params))

    def update(
        self, state: TrainState, batches: Batch, learning_rate: float, seed: int
    ) -> tuple[TrainState, Tally, Bool[Array, ""]]:
        """One update from batches stacked on a first axis. Consumes `state`.

        Also returns whether the gradient was finite. If it was not, the state is unchanged.
        """
        batches = self.placement.put_rows(batches, axis=1)
        return self._update(state, batches, np.float32(learning_rate), np.uint32(seed))

    def tally(self, params: Params, batch: Batch) -> Tally:
        """The loss without dropout or an update."""
        return Tally(*self._loss(params, self.placement.put_rows(batch))[1])

    def _step(
        self,
        state: TrainState,
        batches: Batch,
        learning_rate: Float[Array, ""],
        seed: UInt32[Array, ""],
    ) -> tuple[TrainState, Tally, Bool[Array, ""]]:
        # One mean over all batches, so that accumulating equals one large batch.
        tokens = jnp.maximum((batches.weights > 0).sum(), 1)

        def gradient(index: Array | int) -> tuple[Params, Tally]:
            batch = jax.tree.map(lambda x: x[index], batches)
            dropout = Dropout(seed + jnp.uint32(index), *self._dropout_rates)

            def loss(params: Params) -> tuple[Float[Array, ""], Tally]:
                total, tally = summed_loss(
                    self.model, params, batch, dropout, self._label_smoothing
                )
                return total / tokens, tally

            return jax.grad(loss, has_aux=True)(state.params)

        if (count := len(batches.weights)) == 1:
            grads, tally = gradient(0)
        else:
            zeros = optax.tree.zeros_like(jax.eval_shape(gradient, 0))
            grads, tally = jax.lax.fori_loop(
                0, count, lambda index, total: optax.tree.add(total, gradient(index)), zeros
            )
        updates, optimizer = self._optimizer.update(grads, state.optimizer, state.params)
        new = TrainState(optax.tree.add_scale(state.params, learning_rate, updates), optimizer)
        finite = jnp.isfinite(optax.tree.norm(grads))
        return optax.tree.where(finite, new, state), tally, finite
