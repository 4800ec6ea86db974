"""Text files: two words a line as in MUSE, phrases with a TAB between them, Ding or CEDICT."""

from collections.abc import Iterable
from pathlib import Path

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import cedict, delimited, ding, table
from bdnmt_jax.lexicon.formats.entries import Pair


def read(path: Path) -> Iterable[Pair]:
    """Reads a file in whichever of the layouts it has."""
    text = delimited.load_uncommented(path)
    lines = [(number, line) for number, line in enumerate(text, 1) if line.strip()]
    if _mostly([ding.SEPARATOR in line for _, line in lines[:100]]):
        return ding.pairs(path, lines)
    if _mostly([bool(cedict.ENTRY.fullmatch(line)) for _, line in lines[:100]]):
        return cedict.pairs(path, lines)
    if any("\t" in line.strip() for _, line in lines):
        rows = [
            (number, list(_words(path, number, cells[0])) if len(cells) == 1 else cells)
            for number, cells in delimited.split_rows(path, text, "\t")
            if "".join(cells).strip()
        ]
        return table.pairs(path, rows)
    pairs = [_words(path, number, line) for number, line in lines]
    if _mostly([headword[-1] in ",;:=" for headword, _ in pairs[:100]]):
        raise UserError(
            f"{path}:{lines[0][0]}: the words are separated by punctuation. "
            "Put only a TAB between a word and its translation, or name the file .csv."
        )
    return pairs


def _mostly(facts: list[bool]) -> bool:
    return 2 * sum(facts) > len(facts)


def _words(path: Path, number: int, line: str) -> Pair:
    words = line.split()
    if len(words) != 2:
        words = line.strip().split(" ")  # A no-break space may be part of a word.
    if len(words) != 2:
        raise UserError(
            f"{path}:{number}: cannot tell the word from its translation in {line[:60]!r}. "
            "Put a TAB between them, or `# ` before a comment. A file with commas or semicolons "
            "between its columns must be named .csv."
        )
    return words[0], words[1]
