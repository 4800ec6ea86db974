"""The two losses and the train step, which compiles once for each."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, UInt32
from ml_collections import ConfigDict

from bdnmt_jax.data.batches import Batch, MaskedBatch
from bdnmt_jax.model.dropout import NO_DROPOUT, Dropout
from bdnmt_jax.model.hardware import on_accelerator
from bdnmt_jax.model.layers import Dense
from bdnmt_jax.model.normalising import log_sum_exp, row_sums
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Embedding, Params, Transformer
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
    log_total = log_sum_exp(logits)
    right = jnp.take_along_axis(logits, labels[..., None], axis=-1)[..., 0]
    plain = log_total - right
    return plain + smoothing * (right - row_sums(logits)[..., 0] / logits.shape[-1]), plain


def _keep_decoder(path: jax.tree_util.KeyPath, old: Array, new: Array) -> Array:
    """The masked LM gives it no gradient. Leaving it alone also spares most of the update."""
    names = {getattr(step, "key", None) for step in path}
    return old if names & {"decoder", "decoder_embedding"} else new


class Steps:
    """The compiled functions of a run. All its stages share them."""

    def __init__(self, model: Transformer, placement: Placement, config: ConfigDict) -> None:
        self.model, self.placement = model.clone(remat=config.mesh.remat), placement
        self._optimizer = make_optimizer(config.optimizer, placement, model.dtype)
        self._dropout_rates = config.model.dropout, config.model.attention_dropout
        self._label_smoothing = config.optimizer.label_smoothing
        create, start = jax.jit(model.initial_params), jax.jit(self._optimizer.init)
        params = create.eval_shape(0)
        self.shapes = TrainState(params, start.eval_shape(params))
        self._shardings = shardings = placement.weights(self.shapes)
        # Weights are born split, so no device ever needs room for all of them.
        self._create = jax.jit(create, out_shardings=shardings.params)
        self._start = jax.jit(start, out_shardings=shardings.optimizer)
        outputs = shardings, placement.replicated, placement.replicated
        self.compiled = jax.jit(self._step, donate_argnums=0, out_shardings=outputs)
        self._loss = jax.jit(functools.partial(summed_loss, model))

    def initial_params(self, seed: int) -> Params:
        return dict(self._create(seed))

    def start(self, params: Params) -> TrainState:
        params = jax.device_put(params, self._shardings.params)
        return TrainState(params, self._start(params))

    def update(
        self, state: TrainState, batches: Batch, learning_rate: float, seed: int
    ) -> tuple[TrainState, Tally, Bool[Array, ""]]:
        """One update from this process's rows of batches stacked on a first axis.

        Consumes `state`. Also says whether the gradient was finite. If not, no weight changed.
        """
        batches = self.placement.put_rows(batches, axis=1)
        result = self.compiled(state, batches, np.float32(learning_rate), np.uint32(seed))
        # On a CPU, each step that waits its turn would already hold scratch memory of its own.
        return result if on_accelerator() else jax.block_until_ready(result)

    def tally(self, params: Params, batch: Batch) -> Tally:
        """The loss of `Placement.whole` weights, without dropout or an update."""
        return Tally(*self._loss(params, self.placement.local.put_rows(batch))[1])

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
                with nn.intercept_methods(self._keep_rows_apart):
                    total, tally = summed_loss(
                        self.model, params, batch, dropout, self._label_smoothing
                    )
                return total / tokens, tally

            grads, tally = jax.grad(loss, has_aux=True)(state.params)
            return self.placement.like_weights(grads), tally

        if (count := len(batches.weights)) == 1:
            grads, tally = gradient(0)
        else:
            zeros = optax.tree.zeros_like(jax.eval_shape(gradient, 0))
            grads, tally = jax.lax.fori_loop(
                0, count, lambda index, total: optax.tree.add(total, gradient(index)), zeros
            )
        updates, optimizer = self._optimizer.update(grads, state.optimizer, state.params)
        finite = jnp.isfinite(optax.tree.norm(grads))
        params = optax.tree.add_scale(state.params, learning_rate * finite, updates)
        updated = TrainState(params, optimizer)
        if isinstance(batches, MaskedBatch):
            updated = jax.tree.map_with_path(_keep_decoder, state, updated)
        return updated, tally, finite

    def _keep_rows_apart(
        self,
        method: Callable[..., Any],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        call: nn.module.InterceptorContext,
    ) -> Any:
        """Makes the compiler gather a layer's split weights, instead of moving its activations."""
        result = method(*arguments, **options)
        weighted = isinstance(call.module, Dense | Embedding) and call.method_name != "setup"
        return self.placement.share_out(result) if weighted and self.placement.fsdp > 1 else result
