"""A run's figures, as JSON lines and as TensorBoard events."""

import json
from typing import Any

from tensorboardX import SummaryWriter

from bdnmt_jax.run_folder import RunFolder


class Metrics:
    def __init__(self, run: RunFolder, keep: int) -> None:
        """Keeps the first `keep` records: the rest came after the checkpoint being resumed."""
        lines = run.metrics.read_bytes().splitlines(keepends=True) if run.metrics.exists() else []
        self._file = run.metrics.open("ab", buffering=0)
        self._file.truncate(sum(map(len, lines[:keep])))
        self.records = len(lines[:keep])
        self.step = json.loads(lines[self.records - 1])["step"] if self.records else 0
        self._events = SummaryWriter(str(run.tensorboard), purge_step=self.step + 1, flush_secs=30)

    def write(self, stage: str, seconds: float, values: dict[str, Any]) -> None:
        """`step` counts the updates of all stages."""
        record = {"stage": stage, "step": self.step, "seconds": round(seconds, 1), **values}
        self._file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        self.records += 1
        for name, value in values.items():
            if isinstance(value, int | float):
                self._events.add_scalar(name, value, self.step)

    def close(self) -> None:
        self._file.close()
        self._events.close()
