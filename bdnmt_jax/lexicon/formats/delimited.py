"""CSV and TSV files, as spreadsheets save them."""

import csv
from collections.abc import Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import table
from bdnmt_jax.lexicon.formats.entries import Pair
from bdnmt_jax.lexicon.formats.files import load_lines

_QUOTED = regex.compile(r'"[^"]*"')


def read(path: Path) -> Iterator[Pair]:
    """Reads a table whose columns are separated by TABs, semicolons, commas or bars."""
    lines = [
        "\n" if line.startswith(table.COMMENTS) else line.replace("\r", " ") + "\n"
        for line in load_lines(path)
    ]
    reader = csv.reader(
        lines, delimiter=_delimiter(path, lines), skipinitialspace=True, strict=True
    )
    rows: list[table.Row] = []
    number = 1  # A quoted cell may span lines, so this is where the row began.
    try:
        for cells in reader:
            rows.append((number, cells))
            number = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{path}:{number}: a quotation mark opens a cell but does not close it. "
            'Quote the whole cell, and write "" for a mark inside it.'
        ) from None
    return table.pairs(path, rows)


def _delimiter(path: Path, lines: list[str]) -> str:
    """The mark that most rows have outside quotes. The others may list translations in a cell."""
    rows = _QUOTED.sub("", "".join(lines[:1000])).split("\n")
    counts = {mark: sum(mark in row for row in rows) for mark in "\t;,|"}
    best, *tied = (mark for mark, count in counts.items() if count == max(counts.values()))
    if tied and best != "\t":
        raise UserError(
            f"{path}:1: either {best!r} or {tied[0]!r} could separate the columns. "
            "Add a header row that uses only the one that does."
        )
    return best
