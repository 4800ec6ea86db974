"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import table
from bdnmt_jax.lexicon.formats.entries import Pair
from bdnmt_jax.lexicon.formats.files import check_size, load_bytes
from bdnmt_jax.lexicon.formats.header import find_header


def read(path: Path) -> Iterator[Pair]:
    """Reads the workbook's only table, or else every sheet that has a header."""
    sheets = {
        name: rows
        for name, rows in _load_sheets(path).items()
        if any(sum(map(bool, cells)) > 1 for _, cells in rows)
    }
    if len(sheets) > 1:
        names = ", ".join(sheets)
        sheets = {
            name: rows
            for name, rows in sheets.items()
            if find_header(path, (cells for _, cells in rows))
        }
        if not sheets:
            raise UserError(
                f"{path}: cannot tell which of the sheets {names} hold the dictionary. "
                "Give those a header row with `word` and `translation`."
            )
    for name, rows in sheets.items():
        yield from table.pairs(path, rows, sheet=name)


def _load_sheets(path: Path) -> dict[str, list[table.Row]]:
    import openpyxl  # Slow to import, and few runs need it.

    content = io.BytesIO(load_bytes(path))
    sheets = {}
    try:
        check_size(path, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
            for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # Some programs record a wrong size.
                    rows = [[_text(value) for value in row] for row in sheet.values]
                    width = max(map(len, rows), default=0)
                    padded = (row + [""] * (width - len(row)) if any(row) else [] for row in rows)
                    sheets[sheet.title] = list(enumerate(padded, 1))
    except UserError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        raise UserError(
            f"{path}: not a readable workbook ({error}). Save it as .xlsx, without a password."
        ) from None
    return sheets


def _text(value: object) -> str:
    if value is None:
        return ""
    # What was typed is lost once Excel has made a date or a truth value of it.
    return str(value) if type(value) in (str, int, float) else table.LOST_VALUE
