"""A one-way bilingual dictionary in memory."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from bdnmt_jax.lexicon.formats import read_dictionary


@dataclasses.dataclass(frozen=True)
class Lexicon:
    """Maps each lower-case word or phrase to its translations and their weights.

    Translations keep their letter case and the order of the file. Weights are relative.
    """

    entries: dict[str, dict[str, float]]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a dictionary file, from its first language to its second."""
        return cls.from_pairs(read_dictionary(Path(path)))

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """Merges (headword, translation) pairs, giving all the same weight."""
        entries: dict[str, dict[str, float]] = {}
        for headword, translation in pairs:
            entries.setdefault(headword.lower(), {})[translation] = 1.0
        return cls(entries)

    def translations(self, word: str) -> list[str]:
        """The translations of a word in any letter case, best first."""
        weights = self.entries.get(word.lower(), {})
        return sorted(weights, key=weights.__getitem__, reverse=True)

    def __len__(self) -> int:
        return len(self.entries)
