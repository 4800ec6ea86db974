"""Finding the header of a table, and the columns that it names."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import regex

from bdnmt_jax.text.languages import language_names, standard_code
from bdnmt_jax.text.lines import normalise
from bdnmt_jax.text.words import LETTERS

TITLE_ROWS = 20  # A table starts within this many.
_SOURCE_LABELS = {"word", "words", "headword", "term", "lemma", "phrase", "source", "src"}
_TARGET_LABELS = {"translation", "translations", "meaning", "gloss", "target", "tgt", "trg"}
_CODE = r"([a-z]{2,3})(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*"
_DIRECTION = regex.compile(rf"(?<![a-z]){_CODE}[-_]{_CODE}\.")


class Header(NamedTuple):
    """The index of the header among the rows, and the columns of the two languages."""

    row: int
    source: int
    targets: list[int]


def find_header(path: Path, rows: Iterable[list[str]]) -> Header | None:
    """Looks for labels such as `word` and `translation`, or for the names of two languages.

    The direction in the file's name, if it has one, decides which language is the source.
    """
    direction = _DIRECTION.search(path.name)
    for index, cells in enumerate(itertools.islice(rows, TITLE_ROWS)):
        labels = [_words(cell) for cell in cells]
        specific = [label - _SOURCE_LABELS - _TARGET_LABELS for label in labels]
        codes = direction.groups() if direction else _languages_named(specific)
        source, target = (
            [column for column, label in enumerate(specific) if label and label <= names]
            for names in _names(codes)
        )
        general = [column for column, label in enumerate(labels) if label and not specific[column]]
        translations = [column for column in general if labels[column] & _TARGET_LABELS]
        words = [column for column in general if column not in translations]
        # Beside the name of one language, either general label means the other.
        sources = source or words or (translations if target else [])
        targets = target or translations or (words if source else [])
        if sources and targets and sources[0] not in targets:
            return Header(index, sources[0], targets)
    return None


def _words(text: str) -> frozenset[str]:
    return frozenset(LETTERS.findall(normalise(text).lower()))


def _languages_named(labels: list[frozenset[str]]) -> tuple[str, ...]:
    """The codes of the first two languages that a row names in English, or blanks."""
    codes = {_words(name): code for code, name in language_names("en").items()}
    named = dict.fromkeys(codes[label] for label in labels if label in codes)
    return (*named, "", "")[:2]


def _names(codes: tuple[str, ...]) -> list[frozenset[str]]:
    """For each language, the words of its code and of its name in English and in both languages."""
    tables = [language_names(code) for code in ("en", *codes)]
    return [
        _words(" ".join([code, short, *(table.get(short, "") for table in tables)]))
        for code, short in zip(codes, map(standard_code, codes), strict=True)
    ]
