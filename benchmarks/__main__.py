"""Times bdnmt_jax and its peers side by side. docs/benchmarks.md explains the rows."""

import argparse
import dataclasses
import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import ctranslate2
import jax
import torch

from bdnmt_jax.data.sample import write_sample
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.hardware import cores, has_bfloat16, on_accelerator, tune_process
from benchmarks.anchoring import anchoring
from benchmarks.commands import preparation, start_up
from benchmarks.timing import Row
from benchmarks.training import pipeline, training
from benchmarks.translating import translating
from benchmarks.workload import SMOKE, Sizes, Workload

Group = Callable[[Workload], Iterator[Row]]
# These are repeated at each width.
MODEL_GROUPS: dict[str, Group] = {
    **{name: functools.partial(training, name) for name in ("mt", "mlm", "at")},
    "greedy": functools.partial(translating, "greedy", 1),
    "beam": functools.partial(translating, "beam", 4),
}
GROUPS: dict[str, Group] = {
    **MODEL_GROUPS,
    "anchoring": anchoring,
    "pipeline": pipeline,
    "preparation": preparation,
    "start-up": start_up,
}
# An accelerator needs more work than a CPU for a turn to last long enough.
ACCELERATOR = Sizes(batch_tokens=4096, hypotheses=40_000)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "task", nargs="?", type=Path, help="a folder with mono.* and a dictionary (the sample)"
    )
    parser.add_argument("--rows", nargs="+", choices=GROUPS, default=list(GROUPS), help="(all)")
    parser.add_argument("--widths", nargs="+", type=int, help="(256; on a GPU also 512 and 1024)")
    parser.add_argument("--turns", type=int, help="timed turns for each system (3)")
    parser.add_argument("--model", type=Path, help="translate with this run or model folder")
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, only to see that it runs")
    parser.add_argument("--json", action="store_true", help="print a list of rows")
    flags = parser.parse_args(arguments)
    if flags.turns is not None and flags.turns < 1:
        parser.error("--turns must be 1 or more.")
    return flags


def measure(flags: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if not flags.task:
        print("No task given: using the synthetic sample, not real text.", file=sys.stderr)
        write_sample(scratch / "sample")
    task = Task.open(flags.task or scratch / "sample")
    if not task.dictionary_files(*task.languages):
        raise UserError(f"{task.folder} has no dictionary, and the benchmarks need one.")
    sizes = SMOKE if flags.smoke else ACCELERATOR if on_accelerator() else Sizes()
    widths = flags.widths or ([sizes.width, 512, 1024] if sizes is ACCELERATOR else [sizes.width])
    for width in widths:
        chosen = dataclasses.replace(sizes, width=width, turns=flags.turns or sizes.turns)
        workload = Workload(task, chosen, scratch, flags.model)
        for name in dict.fromkeys(flags.rows):
            if name in MODEL_GROUPS or width == widths[0]:
                yield from (_at_width(row, width, sizes) for row in GROUPS[name](workload))


def _at_width(row: Row, width: int, sizes: Sizes) -> Row:
    """Away from the thesis's width, only the rows against `torch.compile` have a requirement."""
    if width == sizes.width:
        return row
    required = row.required if row.name.endswith("torch.compile") else 0.0
    return dataclasses.replace(row, name=f"{row.name}@{width}", required=required)


def _line(row: Row) -> str:
    ours, peer = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (row.ours, row.peer))
    verdict = "ok" if row.ratio >= row.required else "SHORT"
    line = f"{row.name:24} {ours:>10} against {peer:>10} {row.unit:12}"
    line += f"{row.ratio:6.2f} ×, needs {row.required:<4g}{verdict:6}"
    if max(row.compile_seconds, row.peer_compile_seconds) >= 1:
        line += f"first turn +{row.compile_seconds:.0f} s and +{row.peer_compile_seconds:.0f} s"
    return line.rstrip()


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parse(arguments)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leaves room for PyTorch.
    tune_process()  # Before `on_accelerator` starts XLA's threads.
    if on_accelerator() != torch.cuda.is_available():
        raise UserError("Only one of JAX and PyTorch sees a GPU. Install both for the same device.")
    torch.set_num_threads(cores())  # As many as XLA takes.
    print(
        f"{jax.devices()[0].device_kind}, {torch.get_num_threads()} threads; "
        f"JAX {jax.__version__}, PyTorch {torch.__version__} "
        f"in {'bfloat16' if has_bfloat16() else 'float32'}, CTranslate2 {ctranslate2.__version__}",
        file=sys.stderr,
    )
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure(flags, Path(scratch)):
            rows.append(dataclasses.asdict(row))
            print(_line(row), file=sys.stderr if flags.json else sys.stdout, flush=True)
    if flags.json:
        print(json.dumps(rows, indent=1))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"error: {error}")
