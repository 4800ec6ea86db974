"""The optimiser, and the schedules that the host evaluates for it."""

from typing import Any

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from bdnmt_jax.config import Schedule
from bdnmt_jax.model.transformer import Params


def make_optimizer(settings: ConfigDict) -> optax.GradientTransformation:
    """Updates for a learning rate of 1. The step scales them, so one compilation serves any."""
    if settings.name == "adamw":
        update = optax.adamw(1.0, b2=settings.beta2, weight_decay=settings.weight_decay)
    else:
        update = optax.contrib.muon(
            1.0,
            weight_decay=settings.weight_decay,
            adam_b2=settings.beta2,
            muon_weight_dimension_numbers=_block_matrices,
            consistent_rms=0.2,  # The size of AdamW's updates, so that one rate suits both.
        )
    return optax.chain(optax.clip_by_global_norm(settings.clip_norm), update)


def _block_matrices(params: Params) -> Any:
    matrix = optax.contrib.MuonDimensionNumbers()
    return jax.tree.map_with_path(
        lambda path, _: matrix if path[-1].key == "kernel" else None, params
    )


def value_at(schedule: Schedule, progress: float | np.ndarray) -> np.ndarray:
    points = np.array(schedule if isinstance(schedule, tuple) else [(0, schedule)], float)
    return np.asarray(np.interp(progress, points[:, 0], points[:, 1]))


def learning_rate(stage: ConfigDict, update: int, progress: float) -> float:
    """`update` counts from 0 in each stage."""
    warm = (update + 1) / max(stage.warmup, 1)
    if stage.decay == "inverse_sqrt":
        return float(stage.learning_rate * min(warm, warm**-0.5))
    return float(stage.learning_rate * min(warm, 1) * value_at(stage.decay, progress))
