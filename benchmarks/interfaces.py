"""The time and peak memory of each command and of the Python API, by the size of the input.

    python -m benchmarks.interfaces TASK RUN

RUN must translate from TASK's first language to its second.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from bdnmt_jax.data.task import Task
from benchmarks.processes import BDNMT, cost, write_resized

_API = """
import sys
from bdnmt_jax import Translator
run, path, source, target = sys.argv[1:]
Translator.load(run).translate(open(path, encoding="utf-8"), source, target)
"""


def commands(task: Task, run: Path, folder: Path) -> dict[str, list[str | Path]]:
    """Each reads the text in `folder`, except `export`."""
    source, target = task.languages
    text, pair = folder / f"mono.{source}", (f"--from={source}", f"--to={target}")
    mining = "--evidence=dictionary", "--threshold=0", f"--workdir={folder / 'vectors'}"
    return {
        "translate": [*BDNMT, "translate", run, *pair, "--input", text],
        "Translator": [sys.executable, "-c", _API, run, text, source, target],
        "evaluate": [*BDNMT, "evaluate", run, folder],
        "gloss": [*BDNMT, "gloss", task.folder, *pair, "--input", text],
        "inspect": [*BDNMT, "inspect", folder],
        "clean": [*BDNMT, "clean", text, f"--language={source}"],
        "mine": [*BDNMT, "mine", folder, *pair, *mining],
        "export": [*BDNMT, "export", run, folder / "export", "--format=ctranslate2"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a folder with mono.* and a dictionary")
    parser.add_argument("run", type=Path, help="a run or a model folder")
    parser.add_argument("--lines", nargs="+", type=int, default=[1, 500, 5000])
    flags = parser.parse_args()
    task = Task.open(flags.task)
    for lines in flags.lines:
        with tempfile.TemporaryDirectory() as scratch:
            write_resized(task, folder := Path(scratch, "task"), lines)
            for language in task.languages:  # Not translations, but as much work to score.
                shutil.copy(folder / f"mono.{language}", folder / f"test.{language}")
            for name, command in commands(task, flags.run, folder).items():
                seconds, gigabytes = cost(command)
                print(f"{name:12}{lines:8,} lines{seconds:7.1f} s{gigabytes:6.2f} GB", flush=True)


if __name__ == "__main__":
    main()
