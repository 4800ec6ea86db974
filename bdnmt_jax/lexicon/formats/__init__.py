"""Dictionary files, read as (headword, translation) pairs."""

from pathlib import Path

from bdnmt_jax.text.lines import read_lines


def read_dictionary(path: Path) -> list[tuple[str, str]]:
    """The pairs of a dictionary file, in its own direction and order."""
    rows = (line.split("\t" if "\t" in line else None) for line in read_lines(path))
    return [(row[0], row[1]) for row in rows if len(row) > 1]
