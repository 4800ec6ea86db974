"""Dictionary files, read as (headword, translation) pairs."""

from pathlib import Path

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import apertium, delimited, dictd, plain, tei, xlsx
from bdnmt_jax.lexicon.formats.entries import Pair, tidy
from bdnmt_jax.text.lines import plain_name

READERS = {
    ".txt": plain.read,
    ".u8": plain.read,
    ".csv": delimited.read,
    ".tsv": delimited.read,
    ".xlsx": xlsx.read,
    ".dix": apertium.read,
    ".tei": tei.read,
    ".dict": dictd.read,
    ".index": dictd.read,
}


def read_dictionary(path: Path) -> list[Pair]:
    """The pairs of a dictionary file, in its own direction and order."""
    reader = READERS.get(Path(plain_name(path)).suffix.lower())
    if reader is None:
        raise UserError(
            f"{path}: the name does not end in a dictionary format. "
            f"Save the file as one of {', '.join(READERS)}."
        )
    pairs = [
        (headword, translation)
        for left, right in reader(path)
        if (headword := tidy(left)) and (translation := tidy(right))
    ]
    if not pairs:
        raise UserError(f"{path}: no entries found. Each needs a word and its translation.")
    return pairs
