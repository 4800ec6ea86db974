"""CSV and TSV files, as spreadsheets save them."""

import csv
from collections.abc import Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import table
from bdnmt_jax.lexicon.formats.entries import Pair
from bdnmt_jax.lexicon.formats.files import load_lines

_COMMENTS = ("# ", "##", "#! ")  # `#fff` is a word in MUSE.
_QUOTED = regex.compile(r'"[^"]*"')


def read(path: Path) -> Iterator[Pair]:
    """Reads a table whose columns are separated by TABs, semicolons, commas or bars."""
    lines = load_uncommented(path)
    return table.pairs(path, split_rows(path, lines, _delimiter(path, lines)))


def load_uncommented(path: Path) -> list[str]:
    """The lines of a file, with comments blanked so that the others keep their numbers."""
    return ["" if line.startswith(_COMMENTS) else line for line in load_lines(path)]


def split_rows(path: Path, lines: list[str], delimiter: str) -> list[table.Row]:
    """Splits lines into cells, which may be quoted."""
    records = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(records, delimiter=delimiter, skipinitialspace=True, strict=True)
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
    return rows


def _delimiter(path: Path, lines: list[str]) -> str:
    """The mark that most rows have outside quotes. The others may list translations in a cell."""
    rows = _QUOTED.sub("", "\n".join(lines[:1000])).split("\n")
    counts = {mark: sum(mark in row for row in rows) for mark in "\t;,|"}
    best, *tied = (mark for mark, count in counts.items() if count == max(counts.values()))
    if tied and best != "\t":
        raise UserError(
            f"{path}:1: either {best!r} or {tied[0]!r} could separate the columns. "
            "Add a header row that uses only the one that does."
        )
    return best
