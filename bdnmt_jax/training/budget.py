"""Shares a run's minutes among its stages."""

import dataclasses

from ml_collections import ConfigDict

from bdnmt_jax.decoding.translator import DEFAULT_BEAM
from bdnmt_jax.training.context import Context, stage_directions
from bdnmt_jax.training.plan import StagePlan

# Costs that calibration cannot time beforehand: saving, scoring and compiling the search.
_EVALUATION_SECONDS = 2.0
_TEST_SECONDS = 15.0
_MARGIN = 0.04  # A few rounds time a stage only to within some per cent.


def affordable_rounds(
    context: Context, stage: ConfigDict, round_seconds: float, round_examples: int
) -> int:
    """How many more rounds fit the stage's share of the time that is left."""
    # Translating a line greedily takes about half as long as training on one.
    line_seconds = 0.5 * round_seconds / max(round_examples, 1)
    lines = context.config.evaluation.lines * max(len(stage_directions(stage)), 1)
    evaluations = stage.evaluations * (_EVALUATION_SECONDS + lines * line_seconds)
    tests = _TEST_SECONDS + context.test_lines * DEFAULT_BEAM * line_seconds
    left = 60 * context.plan.minutes * (1 - _MARGIN) - context.seconds() - tests
    return int((left * _share(context.config, stage) - evaluations) / round_seconds)


def extended(
    config: ConfigDict, stage: ConfigDict, plan: StagePlan, extra_minutes: float, most: int
) -> StagePlan:
    """The plan of a stage under way, given its share of a larger budget."""
    extra = int(60 * extra_minutes * _share(config, stage) / plan.round_seconds)
    return dataclasses.replace(plan, rounds=max(plan.rounds, min(plan.rounds + extra, most)))


def _share(config: ConfigDict, stage: ConfigDict) -> float:
    """Of the time for this stage and the later ones."""
    place = [other.name for other in config.stages].index(stage.name)
    return float(stage.time_share / sum(other.time_share for other in config.stages[place:]))
