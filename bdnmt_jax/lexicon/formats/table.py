"""From the rows of a spreadsheet to pairs: titles, extra columns and lists in a cell."""

from collections.abc import Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats.entries import Pair, alternatives, drop_notes
from bdnmt_jax.lexicon.formats.header import TITLE_ROWS, find_header

Row = tuple[int, list[str]]  # A line number and its cells.

LOST_VALUE = "#VALUE!"
_LOST_VALUES = {LOST_VALUE, "#NAME?", "#N/A", "#REF!", "#ERROR!"}
_MOST_LABELS, _USES_OF_A_LABEL = 30, 5
_SENTENCE = regex.compile(r"[,;，、،]|^\S+\s.*[.!?]$|。$")


def pairs(path: Path, rows: list[Row], sheet: str = "") -> Iterator[Pair]:
    """Reads the columns that the header names, or else the first two that hold words."""
    place = f"{path}[{sheet}]" if sheet else str(path)
    rows = [row for row in rows if "".join(row[1]).strip()]
    if header := find_header(path, (cells for _, cells in rows)):
        labels = rows[header.row][1]
        # A long table may repeat its header.
        rows = [row for row in rows[header.row :] if row[1] != labels]
        source, targets, width = header.source, header.targets, len(labels)
    elif rows := _below_title(place, rows):
        width = max(len(cells) for _, cells in rows)
        source, *targets = _word_columns(place, rows, width)
        _check_not_labels(place, rows, source, targets[0])
    for number, cells in rows:
        if len(cells) == 1 or "".join(cells[width:]).strip():
            raise UserError(
                f"{place}:{number}: the row does not have the {width} columns of the table. "
                "Separate its cells as in the other rows, and quote a cell that holds a list."
            )
        cells = cells + [""] * (width - len(cells))
        for target in targets:
            headword, translation = cells[source].strip(), cells[target].strip()
            if translation and not headword:
                raise UserError(
                    f"{place}:{number}: {translation[:60]!r} translates no word. "
                    "Fill in the word, even if it repeats the row above."
                )
            if headword in _LOST_VALUES or translation in _LOST_VALUES:
                raise UserError(
                    f"{place}:{number}: the spreadsheet has taken a word for a formula, a date or "
                    "a truth value. Format the cell as text and type the word again."
                )
            yield from _entry(headword, translation)


def _entry(headword: str, cell: str) -> list[Pair]:
    if (headword + cell).replace(" ", "").isalnum():  # Most rows; skipping the rest saves time.
        return [(headword, cell)]
    headword = drop_notes(headword).strip()
    if _SENTENCE.search(headword):  # Its translation has commas of its own.
        return [(headword, drop_notes(cell))]
    return [(headword, translation) for translation in alternatives(cell)]


def _below_title(place: str, rows: list[Row]) -> list[Row]:
    for index, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        if sum(bool(cell.strip()) for cell in cells) > 1:
            return rows[index:]
    if rows:
        raise UserError(
            f"{place}:{rows[0][0]}: there is only one column. "
            "Put words in the first and their translations in the second."
        )
    return []


def _word_columns(place: str, rows: list[Row], width: int) -> list[int]:
    """The first two columns with letters, provided that no later one could be the translations."""
    if width == 2:
        return [0, 1]
    values: list[set[str]] = [set() for _ in range(width)]
    for _, cells in rows:
        for column, cell in enumerate(cells):
            if any(map(str.isalpha, cell)):
                values[column].add(cell)
    columns = [column for column in range(width) if values[column]]
    # Parts of speech repeat and notes are sparse, so both vary less than words do.
    variety = [len(values[column]) for column in columns]
    if len(columns) < 2 or max(variety[2:], default=0) >= min(variety[:2]):
        raise UserError(
            f"{place}:{rows[0][0]}: cannot tell which of the {width} columns to read. "
            "Add a header row with `word` and `translation` above the two that matter."
        )
    return columns[:2]


def _check_not_labels(place: str, rows: list[Row], *columns: int) -> None:
    """A few values that repeat down a column are parts of speech or topics, not words."""
    values = [{cell for _, cells in rows for cell in cells[at : at + 1] if cell} for at in columns]
    few, many = sorted(values, key=len)
    if 0 < len(few) <= min(_MOST_LABELS, len(many) // _USES_OF_A_LABEL):
        raise UserError(
            f"{place}:{rows[0][0]}: one column only repeats {', '.join(sorted(few)[:3])[:60]} and "
            "the like. If those are translations, add a header row with `word` and `translation`."
        )
