"""What an objective makes: the examples of one of the two losses, not yet packed."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.data.views import View
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END

# The columns of an example's values.
TOKEN, POSITION, TAG = range(3)


@dataclasses.dataclass(frozen=True)
class Examples:
    """One side for the masked LM loss; a source and a target side for translation."""

    sides: tuple[Ragged, ...]
    weights: Float[np.ndarray, "examples"]

    @classmethod
    def pairs(cls, source: Ragged, source_view: View, target: Ragged, target_view: View) -> Self:
        """Teaches the model to turn each source sentence into its target."""
        return cls._of(_frame(source, source_view), _frame(target, target_view))

    @classmethod
    def sentences(cls, sentences: Ragged, view: View) -> Self:
        """Teaches the encoder to fill in masked tokens, a sentence at a time."""
        return cls._of(_frame(sentences, view))

    @classmethod
    def joined(cls, first: Ragged, first_view: View, second: Ragged, second_view: View) -> Self:
        """As `sentences`, with two sentences that see each other. Positions restart."""
        return cls._of(_frame(first, first_view).join(_frame(second, second_view)))

    @classmethod
    def stream(cls, sentences: Ragged, view: View, length: int) -> Self:
        """As `sentences`, with the text run together and cut into windows."""
        tokens = sentences.append(END).values
        offsets = np.append(np.arange(0, len(tokens), length), len(tokens))
        return cls._of(_annotate(Ragged(tokens, offsets), view))

    @classmethod
    def concatenate(cls, parts: Sequence["Examples"]) -> Self:
        sides = zip(*(part.sides for part in parts), strict=True)
        weights = np.concatenate([part.weights for part in parts])
        return cls(tuple(map(Ragged.concatenate, sides)), weights)

    @classmethod
    def _of(cls, *sides: Ragged) -> Self:
        return cls(sides, np.ones(len(sides[0]), np.float32))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def lengths(self) -> Int[np.ndarray, "examples sides"]:
        return np.stack([side.lengths for side in self.sides], axis=1)

    def take(self, chosen: Int[np.ndarray, "chosen"]) -> Self:
        return type(self)(tuple(side.take(chosen) for side in self.sides), self.weights[chosen])

    def weighted(self, weight: float) -> Self:
        return dataclasses.replace(self, weights=self.weights * np.float32(weight))


def _frame(sentences: Ragged, view: View) -> Ragged:
    return _annotate(sentences.append(END), view)


def _annotate(sentences: Ragged, view: View) -> Ragged:
    values = np.empty((len(sentences.values), 3), np.int32)
    values[:, TOKEN], values[:, POSITION] = sentences.values, sentences.positions
    values[:, TAG] = view.tag
    return sentences.with_values(values)
