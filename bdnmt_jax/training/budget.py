"""Shares a run's minutes among its stages."""

import dataclasses

from ml_collections import ConfigDict

from bdnmt_jax.training.context import Context, stage_directions
from bdnmt_jax.training.plan import StagePlan

# Costs that calibration cannot time beforehand: saving, scoring and compiling the search.
_EVALUATION_SECONDS = 2.0
_TEST_SECONDS = 15.0
_EVALUATION_SHARE = 0.2  # The most of a stage's time that its evaluations may take.
_MARGIN = 0.04  # A few rounds time a stage only to within some per cent.


def affordable(
    context: Context, stage: ConfigDict, round_seconds: float, host_examples: float
) -> tuple[int, int]:
    """How many more rounds, and how many evaluations, fit the stage's share of the time left."""
    # Translating a line greedily takes about half as long as training on one.
    line_seconds = 0.5 * round_seconds / max(host_examples, 1)
    lines = context.config.evaluation.lines * max(len(stage_directions(stage)), 1)
    evaluation = _EVALUATION_SECONDS + lines * line_seconds
    tests = _TEST_SECONDS + context.test_lines * context.config.evaluation.beam * line_seconds
    left = 60 * context.plan.minutes * (1 - _MARGIN) - context.seconds() - tests
    seconds = left * _share(context.config, stage)
    evaluations = min(stage.evaluations, max(int(_EVALUATION_SHARE * seconds / evaluation), 1))
    return int((seconds - evaluations * evaluation) / round_seconds), evaluations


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
