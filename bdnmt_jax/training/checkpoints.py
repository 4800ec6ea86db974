"""A stage's checkpoints: always the latest and the best, each written all or nothing."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from bdnmt_jax.decoding.model_folder import read_weights
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import read_record, replacing, write_record
from bdnmt_jax.training.steps import TrainState


@dataclasses.dataclass
class Progress:
    """All that a resume needs besides the arrays. The round number stands for the data's state."""

    rounds: int = 0
    updates: int = 0
    seconds: float = 0.0  # Of the whole run.
    records: int = 0  # In the run's metrics file.
    best_round: int = 0  # 0 until the stage has been evaluated.
    best_score: float | None = None
    misses: int = 0  # Evaluations since the best one.
    skipped: int = 0  # Non-finite updates in a row.
    decoder_trained: bool = False

    @property
    def kept_round(self) -> int:
        """Whose weights are the stage's result so far."""
        return self.best_round or self.rounds


class Checkpoints:
    """`<folder>/<round>/` holds the Orbax trees `weights` and `optimizer`, and `progress.json`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def progress(self) -> Progress | None:
        """That of the latest checkpoint."""
        if not (rounds := self._rounds()):
            return None
        return Progress(**read_record(self.folder / str(max(rounds)) / "progress.json"))

    def save(self, state: TrainState, progress: Progress) -> None:
        checkpointer = ocp.PyTreeCheckpointer()
        with replacing(self.folder / str(progress.rounds)) as draft:
            checkpointer.save(draft / "weights", state.params)
            checkpointer.save(draft / "optimizer", _numbered(state.optimizer))
            write_record(draft / "progress.json", dataclasses.asdict(progress))
        keep = {str(progress.rounds), str(progress.best_round)}
        for path in self.folder.iterdir():
            if path.is_dir() and path.name not in keep:
                shutil.rmtree(path)

    def params(self, rounds: int, placement: Placement) -> Params:
        return read_weights(self.folder / str(rounds) / "weights", placement)

    def optimizer(self, rounds: int, like: Any, placement: Placement) -> Any:
        leaves = read_weights(self.folder / str(rounds) / "optimizer", placement)
        return jax.tree.unflatten(jax.tree.structure(like), map(leaves.get, _numbered(like)))

    def _rounds(self) -> list[int]:
        return [int(path.name) for path in self.folder.glob("*") if path.name.isdigit()]


def _numbered(tree: Any) -> dict[str, Any]:
    """Optax's own classes are left out of the stored format."""
    return {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(tree))}
