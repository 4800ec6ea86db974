"""Runs commands as a user would, on tasks of any size."""

import itertools
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bdnmt_jax.data.task import Task
from bdnmt_jax.text.lines import read_lines, write_lines

BDNMT = sys.executable, "-m", "bdnmt_jax.main"
_SPLICED_LINES = 200_000
# A child's peak memory starts at its parent's, so a small process stands in between.
_PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost(command: Sequence[str | Path]) -> Cost:
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", _PEAK_KILOBYTES, *command]))
    return Cost(time.perf_counter() - start, kilobytes * 1024 / 1e9)


def write_resized(task: Task, folder: Path, lines: int) -> None:
    """A task with the same dictionaries, and this many new lines in each `mono`."""
    folder.mkdir()
    for path in task.dictionary_files(*task.languages[:2]):
        shutil.copy(path, folder)
    for language in task.languages[:2]:
        spliced = _spliced(task.monolingual("mono", language))
        write_lines(folder / f"mono.{language}", itertools.islice(spliced, lines))


def _spliced(path: Path) -> Iterator[str]:
    """Lines that hardly repeat: each is the first half of one line and the second of another."""
    rng = random.Random(0)
    lines = [*map(str.split, itertools.islice(filter(None, read_lines(path)), _SPLICED_LINES))]
    while True:
        first, second = rng.choices(lines, k=2)
        yield " ".join(first[: len(first) // 2] + second[len(second) // 2 :])
