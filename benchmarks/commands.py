"""Preparation and start-up, timed from outside as a user would see them."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.text.lines import read_lines
from benchmarks.processes import BDNMT, cost, write_resized
from benchmarks.timing import Row, within
from benchmarks.workload import Workload


def preparation(workload: Workload) -> Iterator[Row]:
    write_resized(workload.task, large := workload.scratch / "large", workload.sizes.prepared_lines)
    spent = cost(_train(large, workload, workload.scratch / "prepared", "--prepare-only"))
    yield within("preparation/time", spent.seconds, 120.0, "s")
    yield within("preparation/memory", spent.gigabytes, 2.0, "GB")


def start_up(workload: Workload) -> Iterator[Row]:
    model, run = workload.translation_model, RunFolder(workload.scratch / "run")
    source, target = (model.card.languages[view.language] for view in model.card.directions[0])
    line = next(filter(None, read_lines(workload.task.monolingual("mono", source))))

    def first_line() -> float:
        command = [*BDNMT, "translate", str(model.path), f"--from={source}", f"--to={target}"]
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
    return [*BDNMT, "train", "--config=acp_at", f"--workdir={run}", *data, *flags]
