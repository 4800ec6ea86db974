"""Writes translated sentences as the files of a task folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

Rows = Sequence[tuple[str, str]]


def write_parallel(folder: Path, name: str, pair: tuple[str, str], rows: Rows) -> None:
    for side, language in enumerate(pair):
        _write(folder / f"{name}.{language}", (row[side] for row in rows))


def write_monolingual(folder: Path, pair: tuple[str, str], rows: Rows) -> None:
    """Each language gets its own half of the rows, so that neither translates the other."""
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    for side, language in enumerate(pair):
        _write(folder / f"mono.{language}", (row[side] for row in halves[side]))


def _write(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
