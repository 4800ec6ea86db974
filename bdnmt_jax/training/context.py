"""What the stages of one run share."""

import dataclasses
import time

from ml_collections import ConfigDict

from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.decoder import Decoder
from bdnmt_jax.decoding.model_folder import ModelCard
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.model import hosts
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.training.metrics import Metrics
from bdnmt_jax.training.plan import Plan
from bdnmt_jax.training.steps import Steps
from bdnmt_jax.training.validation import Validation


@dataclasses.dataclass(frozen=True)
class Context:
    config: ConfigDict
    folder: RunFolder
    prepared: Prepared
    plan: Plan
    steps: Steps
    decoder: Decoder  # On this process's devices, so it takes `Placement.whole` weights.
    validation: Validation
    metrics: Metrics
    started: float  # On the monotonic clock, as if the run had never been interrupted.
    test_lines: int  # To be translated after the last stage, within the budget.
    signals: list[int]  # Received so far, each a request to save and stop.

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def save_plan(self) -> None:
        hosts.from_leader(lambda: self.plan.save(self.folder.plan))

    def card(self, directions: tuple[Direction, ...]) -> ModelCard:
        return ModelCard(
            architecture=self.plan.architecture,
            languages=self.prepared.assets.languages,
            directions=directions,
            max_length=self.plan.longest,
            slots=self.config.lexicon.slots,
            chrf_beta=self.config.evaluation.chrf_beta,
            beam=self.config.evaluation.beam,
        )

    def translator(self, params: Params, directions: tuple[Direction, ...]) -> Translator:
        return Translator(self.card(directions), self.prepared.assets, self.decoder, params)


def stage_directions(stage: ConfigDict) -> tuple[Direction, ...]:
    """One for each pair of languages that the stage translates; the first objective's view wins."""
    found: dict[tuple[int, int], Direction] = {}
    for objective in stage.objectives:
        if direction := objective.direction:
            found.setdefault((direction.source.language, direction.target.language), direction)
    return tuple(found.values())
