"""A stage's checkpoints: the latest and the few best, each written all or nothing."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

import jax

from bdnmt_jax.decoding.model_folder import read_arrays, write_arrays
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import PROGRESS, read_record, replacing, write_record
from bdnmt_jax.training.steps import TrainState

KEPT_BEST = 3


@dataclasses.dataclass
class Progress:
    """All that a resume needs besides the arrays. The round number stands for the data's state."""

    rounds: int = 0
    updates: int = 0
    seconds: float = 0.0  # Of the whole run.
    records: int = 0  # In the run's metrics file.
    best_round: int = 0  # 0 until the stage has been evaluated.
    best_score: float | None = None
    runners_up: list[tuple[int, float]] = dataclasses.field(default_factory=list)  # Round, score.
    misses: int = 0  # Evaluations since the best one.
    skipped: int = 0  # Non-finite updates in a row.
    decoder_trained: bool = False

    @property
    def kept_round(self) -> int:
        """Whose weights are the stage's result so far."""
        return self.best_round or self.rounds

    @property
    def best_rounds(self) -> list[int]:
        """The evaluated rounds whose weights are kept, best first."""
        return [self.best_round, *dict(self.runners_up)] if self.best_round else []

    def rank(self, score: float) -> None:
        """Notes the latest round's score. Of equal ones, the earlier is better."""
        best = [] if self.best_score is None else [(self.best_round, self.best_score)]
        ranked = sorted([*best, *self.runners_up, (self.rounds, score)], key=lambda pair: -pair[1])
        (self.best_round, self.best_score), *self.runners_up = ranked[:KEPT_BEST]
        self.misses = 0 if self.best_round == self.rounds else self.misses + 1


class Checkpoints:
    """`<folder>/<round>/` holds the Orbax trees `weights` and `optimizer`, and `progress.json`.

    One process reads and writes them whole, so they do not depend on the devices.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def progress(self) -> Progress | None:
        """That of the latest checkpoint."""
        names = (path.parent.name for path in self.folder.glob(f"*/{PROGRESS}"))
        if not (latest := max(map(int, filter(str.isdigit, names)), default=0)):
            return None
        return Progress(**read_record(self.folder / str(latest) / PROGRESS))

    def save(self, state: TrainState, progress: Progress) -> None:
        with replacing(self.folder / str(progress.rounds)) as draft:
            write_arrays(draft / "weights", state.params)
            write_arrays(draft / "optimizer", _numbered(state.optimizer))
            write_record(draft / PROGRESS, dataclasses.asdict(progress))
        if progress.skipped:  # These weights may have diverged, so the last good ones stay.
            return
        for path in self.folder.iterdir():
            if path.name != str(progress.rounds):
                best = path.name in map(str, progress.best_rounds)
                shutil.rmtree(path / "optimizer" if best else path, ignore_errors=True)

    def weights(self, rounds: int) -> Params:
        """As NumPy arrays."""
        return read_arrays(self.folder / str(rounds) / "weights")

    def params(self, rounds: int, placement: Placement) -> Params:
        return placement.put_weights(self.weights(rounds))

    def state(self, rounds: int, like: TrainState) -> TrainState:
        """As NumPy arrays. Only the latest checkpoint has the optimiser's."""
        stored = read_arrays(self.folder / str(rounds) / "optimizer")
        leaves = [stored[number] for number in _numbered(like.optimizer)]
        optimizer = jax.tree.unflatten(jax.tree.structure(like.optimizer), leaves)
        return TrainState(self.weights(rounds), optimizer)


def _numbered(tree: Any) -> dict[str, Any]:
    """Optax's own classes are left out of the stored format."""
    return {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(tree))}
