"""What the stages of one run share."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Iterator

from ml_collections import ConfigDict

from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.decoder import Decoder
from bdnmt_jax.decoding.model_folder import ModelCard
from bdnmt_jax.decoding.translator import Translator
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
    decoder: Decoder
    validation: Validation
    metrics: Metrics
    started: float  # On the monotonic clock, as if the run had never been interrupted.
    test_lines: int  # To be translated after the last stage, within the budget.
    stop: threading.Event

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def card(self, directions: tuple[Direction, ...]) -> ModelCard:
        return ModelCard(
            architecture=self.plan.architecture,
            languages=self.prepared.assets.languages,
            directions=directions,
            max_length=self.plan.longest,
            slots=self.config.lexicon.slots,
            chrf_beta=self.config.evaluation.chrf_beta,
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


@contextlib.contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM sets the event, so that the run can save. A second acts at once."""
    stop = threading.Event()
    # Python lets only the main thread handle signals.
    main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if main}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        restore()

    for number in previous:
        signal.signal(number, handle)
    try:
        yield stop
    finally:
        restore()
