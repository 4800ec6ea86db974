"""The sentences of a corpus that take part in mining, kept on disk."""

import array
import dataclasses
import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Int

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.cleaning import Sieve
from bdnmt_jax.text.lines import read_lines

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Sentences:
    language: str
    digest: str  # Of the text, to name what is computed from it.
    line_numbers: Int[np.ndarray, "sentences"]  # In the corpus, from 1.
    _text: Int[np.ndarray, "bytes"]
    _offsets: Int[np.ndarray, "sentences+1"]

    @classmethod
    def read(cls, corpus: Path, language: str, sieve: Sieve, scratch: Path) -> Self:
        """Keeps only the first of equal lines, which would otherwise spoil each other's margin."""
        numbers, offsets, digest = array.array("q"), array.array("q", [0]), hashlib.sha256()
        scratch.unlink(missing_ok=True)  # An earlier result may still have the old file mapped.
        with scratch.open("wb") as file:
            for number, line in enumerate(read_lines(corpus), 1):
                if sieve.keeps(sentence := " ".join(line.split())):
                    record = f"{sentence}\n".encode()
                    digest.update(record)
                    numbers.append(number)
                    offsets.append(offsets[-1] + file.write(record))
        logger.info("%s: %s", corpus, sieve.summary())
        if not numbers:
            raise UserError(
                f"{corpus} has no sentence to mine. Save one a line, as `bdnmt clean` does."
            )
        text = np.asarray(np.memmap(scratch, np.uint8, "r"))
        return cls(language, digest.hexdigest(), np.array(numbers), text, np.array(offsets))

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __getitem__(self, index: int) -> str:
        return self._text[self._offsets[index] : self._offsets[index + 1] - 1].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))
