"""The mean of a run's best checkpoints."""

import dataclasses
import logging
from pathlib import Path

import jax
import numpy as np

from bdnmt_jax.bucket import local_copy
from bdnmt_jax.decoding.model_folder import ModelCard
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.training.checkpoints import Checkpoints

logger = logging.getLogger(__name__)


def average_best(run: Path, card: ModelCard, count: int) -> tuple[ModelCard, Params]:
    """Averages within the stage that the run's model comes from."""
    stage = card.checkpoint.partition("/")[0]
    folder = RunFolder(run).checkpoints / stage
    checkpoints = Checkpoints(local_copy(folder, lambda name: "optimizer" not in name.parts))
    progress = checkpoints.progress()
    if progress is None:
        raise UserError(f"{run} has no checkpoints to average. Name the run's --workdir.")
    rounds = sorted(progress.best_rounds[:count])
    if len(rounds) < count:
        raise UserError(
            f"--average is {count}, but stage {stage} of {run} has kept {len(rounds)} scored "
            "checkpoints. Lower it, or leave it out."
        )
    logger.info("Averaging rounds %s of stage %s", ", ".join(map(str, rounds)), stage)
    params = jax.tree.map(lambda *x: np.mean(x, axis=0), *map(checkpoints.weights, rounds))
    card = dataclasses.replace(card, checkpoint=f"{stage}/{'+'.join(map(str, rounds))}")
    return card, params
