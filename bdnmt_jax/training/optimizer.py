"""The optimiser, and the schedules that the host evaluates for it."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from bdnmt_jax.config import Schedule
from bdnmt_jax.model.products import product, result_dtype
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params

# Coefficients of the Newton-Schulz iteration, and its steps (Jordan et al. 2024).
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_NEWTON_SCHULZ_STEPS = 5


def make_optimizer(
    settings: ConfigDict, placement: Placement, dtype: DTypeLike
) -> optax.GradientTransformation:
    """Updates for a learning rate of 1. The step scales them, so one compilation serves any."""
    direction = optax.scale_by_adam(b2=settings.beta2)
    decayed = None
    if settings.name == "muon":
        muon = optax.chain(
            optax.trace(0.95, nesterov=True),
            optax.stateless(lambda updates, _: _orthogonalise(updates, placement, dtype)),
        )
        direction = optax.partition({True: muon, False: direction}, _is_block_matrix)
        decayed = _is_block_matrix
    return optax.chain(
        optax.stateless(lambda grads, _: _clip(grads, settings.clip_norm)),
        direction,
        optax.add_decayed_weights(settings.weight_decay, decayed),
        optax.scale(-1.0),
    )


def _clip(grads: Any, limit: float) -> Any:
    """Scales a gradient down to a norm of `limit`. One that is not finite becomes zero."""
    norm = optax.tree.norm(grads)
    scale = limit / jnp.maximum(norm, limit)
    return jax.tree.map(lambda x: jnp.where(jnp.isfinite(norm), x * scale, 0), grads)


def _is_block_matrix(params: Params) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", params)


def _orthogonalise(updates: Any, placement: Placement, dtype: DTypeLike) -> Any:
    """Muon's step. Optax's takes one matrix at a time, and repeats the work on every device.

    Here the matrices of one shape make one batch, which the devices share.
    """
    matrices, tree = jax.tree.flatten(updates)
    groups = collections.defaultdict(list)
    for index, matrix in enumerate(matrices):
        groups[tuple(sorted(matrix.shape))].append(index)
    for shape, indices in groups.items():
        wide = [matrices[i] if matrices[i].shape == shape else matrices[i].T for i in indices]
        x = jnp.stack(wide)
        x /= jnp.linalg.norm(x, axis=(1, 2), keepdims=True) + 1e-12
        x = x.astype(result_dtype(dtype))
        x = placement.share_out(placement.gather(x))  # The compiler has no shorter way to re-split.
        a, b, c = _NEWTON_SCHULZ
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = product(x, x, dtype, transposed=True)
            x = a * x + product(b * gram + c * product(gram, gram, dtype), x, dtype)
        # Scaled to the size of AdamW's updates, so that one learning rate suits both.
        x = placement.gather(x).astype(jnp.float32) * (0.2 * shape[1] ** 0.5)
        for index, matrix in zip(indices, x, strict=True):
            matrices[index] = matrix if matrices[index].shape == shape else matrix.T
    return jax.tree.unflatten(tree, matrices)


def value_at(schedule: Schedule, progress: float | np.ndarray) -> np.ndarray:
    points = np.array(schedule if isinstance(schedule, tuple | list) else [(0, schedule)], float)
    return np.asarray(np.interp(progress, points[:, 0], points[:, 1]))


def learning_rate(stage: ConfigDict, update: int, progress: float) -> float:
    """`update` counts from 0 in each stage."""
    warm = (update + 1) / max(stage.warmup, 1)
    if stage.decay == "inverse_sqrt":
        return float(stage.learning_rate * min(warm, warm**-0.5))
    return float(stage.learning_rate * min(warm, 1) * value_at(stage.decay, progress))
