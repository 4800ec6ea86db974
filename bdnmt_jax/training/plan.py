"""Every decision that depends on the data, the hardware or the clock, made once and stored.

Training is a function of the config, the data and this plan, which is what makes a resume exact.
"""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np

from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.run_folder import read_record, write_record

# Under a time budget, a stage times this many rounds before it fixes its length.
CALIBRATION_ROUNDS = 4


@dataclasses.dataclass(frozen=True)
class StagePlan:
    rounds: int
    calibration: int = 0  # The first rounds, during which all schedules stand at their start.
    round_seconds: float = 0.0
    evaluations: int | None = None  # If the budget allows fewer than the stage asks for.

    def progress(self, rounds_done: float | np.ndarray) -> np.ndarray:
        """From 0 to 1: what schedules are a function of."""
        return np.clip(
            (rounds_done - self.calibration) / max(self.rounds - self.calibration, 1), 0, 1
        )


@dataclasses.dataclass
class Plan:
    architecture: Architecture
    precision: str
    rows: int  # Of a batch.
    length: int  # Of a row.
    longest: int  # The model sees too few longer sentences to translate them whole.
    minutes: float
    stages: dict[str, StagePlan] = dataclasses.field(default_factory=dict)
    shards: int = 1  # Equal parts of a batch's rows, each of which a host can make alone.

    @property
    def shard_rows(self) -> int:
        return self.rows // self.shards

    def save(self, path: Path) -> None:
        write_record(path, dataclasses.asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        record = read_record(path)
        record["architecture"] = Architecture(**record["architecture"])
        record["stages"] = {name: StagePlan(**plan) for name, plan in record["stages"].items()}
        return cls(**record)
