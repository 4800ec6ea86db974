"""What a run stores and where, and how it is written so that a kill loses nothing."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock

from bdnmt_jax.bucket import Mirror, Wanted, in_bucket
from bdnmt_jax.config import base_config, flatten, stage
from bdnmt_jax.errors import UserError

FORMAT_VERSION = 1
PROGRESS, CARD = "progress.json", "model.json"  # The records of a checkpoint and of a model.
CONFIG, MODEL = "config.json", "model"  # What tells a run, and what a translator needs of it.

# Changing these changes no result, or is a supported way to go on with a run.
_FREE_KEYS = (
    *("minutes", "data.dir", "data.preset", "evaluation.checkpoint_minutes"),
    *("mesh.fsdp", "mesh.remat", "batch.decode_tokens"),
)


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path
    mirror: Mirror | None = None  # If the run lives in a bucket, of which `path` is a copy.

    @classmethod
    def at(cls, workdir: str | os.PathLike[str]) -> Self:
        if not in_bucket(workdir):
            return cls(Path(workdir))
        mirror = Mirror(workdir, "runs")
        return cls(mirror.local, mirror)

    def __str__(self) -> str:
        return self.mirror.url if self.mirror else str(self.path)

    @property
    def config(self) -> Path:
        return self.path / CONFIG

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def model(self) -> Path:
        return self.path / MODEL

    @property
    def scores(self) -> Path:
        return self.path / "scores.json"

    def has_trained(self) -> bool:
        return any(path.parent.name.isdigit() for path in self.checkpoints.glob(f"*/*/{PROGRESS}"))

    @contextlib.contextmanager
    def claim(self, settings: dict[str, Any]) -> Iterator[None]:
        """Holds the folder for a new run, or for the same run as before. Overwrites nothing."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.mirror:
            self._check_is_run([path.name for path in self.path.iterdir()])
        try:
            # The system releases this lock when a process dies, so a kill blocks no restart.
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"Another process is training in {self}.") from None
        with lock, contextlib.ExitStack() as held:
            if self.mirror:
                self.mirror.pull(self._within(self.config))
                self._check_is_run(self.mirror.names())
                held.enter_context(self.mirror.lease())
                self.mirror.pull(self._contents)
            if self.has_trained():
                self._check_same(settings)
            elif self.model.exists():
                raise UserError(
                    f"{self} holds a model, but no checkpoints to resume from. "
                    "Choose another --workdir."
                )
            elif self._is_run() and read_record(self.config)["settings"] != settings:
                self.plan.unlink(missing_ok=True)  # A start that failed has nothing to lose.
            write_record(self.config, {"settings": settings})
            self.commit()
            yield

    def commit(self) -> None:
        """If the run lives in a bucket, sends it what has changed."""
        if self.mirror:
            self.mirror.push(self._contents, records=(PROGRESS, CARD, "inputs.json"))

    def fetch_data(self) -> None:
        """If the run lives in a bucket, copies its prepared data to this host."""
        if self.mirror:
            self.mirror.pull(self._within(self.data))

    @property
    def _contents(self) -> Wanted:
        """What the run writes. Anything else that a user keeps in its bucket is left alone."""
        files = self.config, self.plan, self.metrics, self.scores
        return self._within(*files, self.data, self.checkpoints, self.tensorboard, self.model)

    @staticmethod
    def _within(*paths: Path) -> Wanted:
        return lambda name: any(name.parts[0] == path.name for path in paths)

    def _is_run(self) -> bool:
        return self.config.is_file() and b'"format_version"' in self.config.read_bytes()

    def _check_is_run(self, names: list[str]) -> None:
        if (others := [name for name in names if not name.startswith(".")]) and not self._is_run():
            raise UserError(
                f"{self} is not a run, and holds other files such as {others[0]}. "
                "Choose a new or empty --workdir."
            )

    def _check_same(self, settings: dict[str, Any]) -> None:
        if differences := _differences(read_record(self.config)["settings"], settings):
            raise UserError(
                f"{self} holds a different run: {'; '.join(differences[:5])}. "
                "Resume it with the same config and files, or choose another --workdir, "
                "where --config.init_from can start from this run's weights."
            )


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """A setting that a later release added is no difference while it has its default."""
    config = base_config()
    config.stages = (stage("", [], passes=0, learning_rate=0),)
    defaults = flatten(config)
    return [
        f"{key} was {old.get(key, 'absent')!r} and is now {new.get(key, 'absent')!r}"
        for key in {**old, **new}
        if key not in _FREE_KEYS
        and old.get(key, defaults.get(re.sub(r"\[\d+\]", "[0]", key))) != new.get(key)
    ]


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Writes JSON with the format version, all or nothing."""
    draft = path.with_name(f".{path.name}.draft")
    text = json.dumps({"format_version": FORMAT_VERSION, **record}, ensure_ascii=False, indent=1)
    with draft.open("wb") as file:
        file.write(text.encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_record(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record.pop("format_version")
    except (ValueError, KeyError):
        raise UserError(f"{path} is damaged, or was not written by bdnmt_jax.") from None
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade bdnmt_jax."
        )
    return record


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `folder` once it is complete."""
    draft, old = (folder.with_name(f".{folder.name}.{suffix}") for suffix in ("draft", "old"))
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
    except Exception:
        shutil.rmtree(draft, ignore_errors=True)  # It may be what has filled the disk.
        raise
    if folder.exists():
        shutil.rmtree(old, ignore_errors=True)
        folder.rename(old)
    draft.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
