"""A run's figures, as JSON lines and as TensorBoard events."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from bdnmt_jax.run_folder import RunFolder


class Metrics:
    """Only the leader opens and writes them."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self.records = self.step = 0

    @contextlib.contextmanager
    def open(self, keep: int) -> Iterator[None]:
        """Keeps the first `keep` records: the rest came after the checkpoint being resumed."""
        run = self._run
        lines = run.metrics.read_bytes().splitlines(keepends=True) if run.metrics.exists() else []
        self.records = len(lines[:keep])
        self.step = json.loads(lines[self.records - 1])["step"] if self.records else 0
        run.tensorboard.mkdir(exist_ok=True)
        # `SummaryWriter` would hang on a full disk: its thread dies, and its queue fills.
        self._events = EventsWriter(str(run.tensorboard / "events"))
        with contextlib.closing(self._events), run.metrics.open("ab") as self._file:
            self._file.truncate(sum(map(len, lines[:keep])))
            # Tells TensorBoard to drop the later steps too.
            self._event(self.step + 1, session_log=SessionLog(status=SessionLog.START))
            yield

    def write(self, stage: str, seconds: float, values: dict[str, Any]) -> None:
        """`step` counts the updates of all stages."""
        record = {"stage": stage, "step": self.step, "seconds": round(seconds, 1), **values}
        self._file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        self._file.flush()
        self.records += 1
        for name, value in values.items():
            if isinstance(value, int | float):
                self._event(self.step, summary=scalar(name, value))
        self._events.flush()

    def _event(self, step: int, **content: Any) -> None:
        self._events.write_event(Event(wall_time=time.time(), step=step, **content))
