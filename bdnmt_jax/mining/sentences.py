"""The sentences of a corpus that take part in mining, kept on disk."""

import array
import dataclasses
import hashlib
import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Int

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.cleaning import Sieve

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Sentences:
    language: str
    digest: str  # Of the text, to name what is computed from it.
    _line_numbers: Int[np.ndarray, "sentences"]
    _text: Int[np.ndarray, "bytes"]
    _offsets: Int[np.ndarray, "sentences+1"]

    @classmethod
    def read(
        cls, lines: Iterable[str], name: str, language: str, sieve: Sieve, folder: Path
    ) -> Self:
        """Keeps only the first of equal lines, which would otherwise spoil each other's margin."""
        numbers, offsets, digest = array.array("q"), array.array("q", [0]), hashlib.sha256()
        with tempfile.TemporaryFile(dir=folder) as file:
            for number, sentence in enumerate(lines, 1):
                if sieve.keeps(sentence):
                    record = f"{sentence}\n".encode()
                    digest.update(record)
                    numbers.append(number)
                    offsets.append(offsets[-1] + file.write(record))
            logger.info("%s: %s", name, sieve.summary())
            if not numbers:
                raise UserError(
                    f"{name} has no sentence to mine. Save one a line, as `bdnmt clean` does."
                )
            text = np.asarray(np.memmap(file, np.uint8, "r"))
        return cls(language, digest.hexdigest(), np.array(numbers), text, np.array(offsets))

    def line(self, index: int) -> int:
        """A sentence's line number in its corpus, from 1."""
        return int(self._line_numbers[index])

    def __len__(self) -> int:
        return len(self._line_numbers)

    def __getitem__(self, index: int) -> str:
        return self._text[self._offsets[index] : self._offsets[index + 1] - 1].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))
