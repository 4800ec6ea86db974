"""The train step, which compiles once for each of the two losses."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, UInt32
from ml_collections import ConfigDict

from bdnmt_jax.data.batches import Batch, MaskedBatch
from bdnmt_jax.model.dropout import Dropout
from bdnmt_jax.model.hardware import cores, on_accelerator
from bdnmt_jax.model.layers import Dense
from bdnmt_jax.model.sharding import Placement, pad_rows
from bdnmt_jax.model.transformer import Embedding, Params, Transformer
from bdnmt_jax.training.loss import Tally, summed_loss
from bdnmt_jax.training.optimizer import make_optimizer

_CORE_TOKENS = 512  # Each core writes a whole gradient, which a small share would not repay.
_ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState


class _Gradient(NamedTuple):
    weights: Params  # Only the parts of the model that the batch trains.
    tally: Tally


Updated = tuple[TrainState, Tally, Bool[Array, ""]]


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
        self._core_gradient = jax.jit(self._gradient, compiler_options=_ONE_THREAD)
        self._core_update = jax.jit(self._update, donate_argnums=0, out_shardings=outputs)
        self._loss = jax.jit(functools.partial(summed_loss, model))

    def initial_params(self, seed: int) -> Params:
        return dict(self._create(seed))

    def start(self, params: Params) -> TrainState:
        params = jax.device_put(params, self._shardings.params)
        return TrainState(params, self._start(params))

    def update(self, state: TrainState, batches: Batch, learning_rate: float, seed: int) -> Updated:
        """One update from this process's rows of batches stacked on a first axis.

        Consumes `state`. Also says whether the gradient was finite. If not, no weight changed.
        """
        numbers = np.float32(learning_rate), np.uint32(seed)
        tokens = (batches.inputs if isinstance(batches, MaskedBatch) else batches.target).tokens
        if self.placement.is_one_cpu and 1 < cores() <= tokens[0].size // _CORE_TOKENS:
            result = self._step_by_core(state, batches, *numbers)
        else:
            result = self.compiled(state, self.placement.put_rows(batches, axis=1), *numbers)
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
    ) -> Updated:
        gradient = self._gradient(state.params, batches, (batches.weights > 0).sum(), seed, 0)
        return self._update(state, [gradient], learning_rate)

    def _step_by_core(
        self, state: TrainState, batches: Batch, learning_rate: np.float32, seed: np.uint32
    ) -> Updated:
        """As `_step`. Cores with rows of their own do not wait for each other at every product."""
        count, labels = cores(), (batches.weights > 0).sum()
        batches = pad_rows(batches, count, axis=1)

        def gradient(part: int) -> _Gradient:
            rows = jax.tree.map(lambda x: np.split(x, count, axis=1)[part], batches)
            return jax.block_until_ready(
                self._core_gradient(state.params, rows, labels, seed, part)
            )

        with ThreadPoolExecutor(count) as pool:
            gradients = list(pool.map(gradient, range(count)))
        return self._core_update(state, gradients, learning_rate)

    def _gradient(
        self,
        params: Params,
        batches: Batch,
        labels: Int[Array, ""],
        seed: UInt32[Array, ""],
        part: Int[Array, ""] | int,
    ) -> _Gradient:
        """One mean over all the update's `labels`, so that accumulating equals one large batch."""
        idle = ("decoder", "decoder_embedding") if isinstance(batches, MaskedBatch) else ()
        trained = {name: weights for name, weights in params.items() if name not in idle}

        def gradient(index: Array | int) -> _Gradient:
            batch = jax.tree.map(lambda x: x[index], batches)
            dropout = Dropout(seed + jnp.uint32(index), *self._dropout_rates, part)

            def loss(params: Params) -> tuple[Float[Array, ""], Tally]:
                with nn.intercept_methods(self._keep_rows_apart):
                    total, tally = summed_loss(
                        self.model, params, batch, dropout, self._label_smoothing
                    )
                return total / jnp.maximum(labels, 1), tally

            grads, tally = jax.grad(loss, has_aux=True)(trained)
            return _Gradient(self.placement.like_weights(grads), tally)

        if (count := len(batches.weights)) == 1:
            return gradient(0)
        zeros = optax.tree.zeros_like(jax.eval_shape(gradient, 0))
        return jax.lax.fori_loop(
            0, count, lambda index, total: optax.tree.add(total, gradient(index)), zeros
        )

    def _update(
        self, state: TrainState, gradients: Sequence[_Gradient], learning_rate: Float[Array, ""]
    ) -> Updated:
        grads, tally = functools.reduce(optax.tree.add, gradients)
        idle = {name: state.params[name] for name in state.params.keys() - grads.keys()}
        updates, optimizer = self._optimizer.update(
            grads | optax.tree.zeros_like(idle), state.optimizer, state.params
        )
        finite = jnp.isfinite(optax.tree.norm(grads))
        params = optax.tree.add_scale(state.params, learning_rate * finite, updates)

        def unless_idle(path: jax.tree_util.KeyPath, old: Array, new: Array) -> Array:
            return old if any(getattr(step, "key", None) in idle for step in path) else new

        updated = jax.tree.map_with_path(unless_idle, state, TrainState(params, optimizer))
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
