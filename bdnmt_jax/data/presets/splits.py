"""Writes translated sentences as the files of a task folder."""

from collections.abc import Sequence
from pathlib import Path

from bdnmt_jax.text.lines import write_lines

Rows = Sequence[tuple[str, str]]


def write_parallel(folder: Path, name: str, pair: tuple[str, str], rows: Rows) -> None:
    for side, language in enumerate(pair):
        write_lines(folder / f"{name}.{language}", (row[side] for row in rows))


def write_monolingual(folder: Path, pair: tuple[str, str], rows: Rows) -> None:
    """Each language gets its own half of the rows, so that neither translates the other."""
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    for side, language in enumerate(pair):
        write_lines(folder / f"mono.{language}", (row[side] for row in halves[side]))
