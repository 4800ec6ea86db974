"""Preparation and start-up, timed from outside as a user would see them."""

import itertools
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.text.lines import read_lines
from benchmarks.timing import Row, within
from benchmarks.workload import Workload

_BDNMT = sys.executable, "-m", "bdnmt_jax.main"
# A child's peak memory starts at its parent's, so a small process stands in between.
_PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def preparation(workload: Workload) -> Iterator[Row]:
    task, folder = workload.task, workload.scratch / "large"
    folder.mkdir()
    for path in task.dictionary_files(*task.languages[:2]):
        shutil.copy(path, folder)
    for language in task.languages[:2]:
        lines = _spliced(task.monolingual("mono", language), workload.sizes.prepared_lines)
        with (folder / f"mono.{language}").open("w", encoding="utf-8") as file:
            file.writelines(lines)
    command = _train(folder, workload, workload.scratch / "prepared", "--prepare-only")
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", _PEAK_KILOBYTES, *command]))
    yield within("preparation/time", time.perf_counter() - start, 120.0, "s")
    yield within("preparation/memory", kilobytes * 1024 / 1e9, 2.0, "GB")


def start_up(workload: Workload) -> Iterator[Row]:
    model, run = workload.translation_model, RunFolder(workload.scratch / "run")
    source, target = (model.card.languages[view.language] for view in model.card.directions[0])
    line = next(filter(None, read_lines(workload.task.monolingual("mono", source))))

    def first_line() -> float:
        command = [*_BDNMT, "translate", str(model.path), f"--from={source}", f"--to={target}"]
        start, pipe = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
            assert process.stdin and process.stdout
            print(line, file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise subprocess.CalledProcessError(process.wait(), command)
            return time.perf_counter() - start

    def first_step() -> float:
        """A round of one update ends with the first record of the metrics."""
        flags = [f"--config.model.{key}={value}" for key, value in workload.config.model.items()]
        flags += [f"--config.batch.tokens={workload.sizes.batch_tokens}"]
        command = _train(
            workload.task.folder, workload, run.path, *flags, "--config.batch.round_updates=1"
        )
        run.metrics.unlink(missing_ok=True)
        start = time.perf_counter()
        with subprocess.Popen(command) as process:
            while not (run.metrics.exists() and run.metrics.stat().st_size):
                if process.poll() is not None:
                    raise subprocess.CalledProcessError(process.returncode, command)
                time.sleep(0.02)
            process.kill()
            return time.perf_counter() - start

    yield within("start-up/translate", _warm(first_line, workload), 3.0, "s")
    yield within("start-up/train", _warm(first_step, workload), 10.0, "s")


def _warm(measure: Callable[[], float], workload: Workload) -> float:
    measure()  # Prepares the data and fills the compilation cache.
    return statistics.median(measure() for _ in range(workload.sizes.turns))


def _train(task: Path, workload: Workload, run: Path, *flags: str) -> list[str]:
    languages = ",".join(workload.task.languages[:2])
    data = f"--config.data.dir={task}", f"--config.data.languages={languages}"
    return [*_BDNMT, "train", "--config=acp_at", f"--workdir={run}", *data, *flags]


def _spliced(path: Path, count: int) -> Iterator[str]:
    """Lines that hardly repeat: each is the first half of one line and the second of another."""
    rng = random.Random(0)
    lines = [line.split() for line in itertools.islice(filter(None, read_lines(path)), count)]
    for _ in range(count):
        first, second = rng.choices(lines, k=2)
        yield " ".join(first[: len(first) // 2] + second[len(second) // 2 :]) + "\n"
