"""What a report reads from a run's folder. The run may still be training."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from bdnmt_jax.bucket import local_copy
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.errors import UserError
from bdnmt_jax.run_folder import RunFolder, read_record

Record = dict[str, Any]
MAX_RUNS = 8  # As many as there are colours that a reader can tell apart.


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    folder: RunFolder
    colour: str  # A class in the style sheet.

    @functools.cached_property
    def settings(self) -> Record:
        return dict(read_record(self.folder.config)["settings"])

    @functools.cached_property
    def architecture(self) -> Record:
        return read_record(self.folder.plan)["architecture"] if self.folder.plan.exists() else {}

    @functools.cached_property
    def tests(self) -> list[Record]:
        """Each is a `Comparison`."""
        return read_record(self.folder.scores)["tests"] if self.folder.scores.exists() else []

    @functools.cached_property
    def metrics(self) -> list[Record]:
        path, records = self.folder.metrics, []
        # What follows the last line feed is still being written.
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                records.append(json.loads(line))
            except ValueError:
                raise UserError(f"{path}:{number}: the line is damaged. Remove it.") from None
        return records

    @functools.cached_property
    def assets(self) -> Assets:
        return Assets(self.folder.model / "assets", self.settings["data.languages"])


def read_runs(paths: Sequence[Path]) -> list[Run]:
    """Runs go by their folders' names, or by the paths as given if two names are the same."""
    given = {path.resolve(): path for path in paths}
    if len(given) > MAX_RUNS:
        raise UserError(f"A report takes up to {MAX_RUNS} runs, not {len(given)}. Name fewer.")
    distinct = len({folder.name for folder in given}) == len(given)
    runs = []
    for index, (folder, path) in enumerate(given.items()):
        run = RunFolder(local_copy(path, _is_needed))
        if not run.config.is_file():
            raise UserError(f"{path} is not a run. Name the --workdir of a training.")
        runs.append(Run(folder.name if distinct else str(path), run, f"run{index}"))
    return runs


def _is_needed(name: PurePosixPath) -> bool:
    return len(name.parts) == 1 or name.is_relative_to("model/assets")
