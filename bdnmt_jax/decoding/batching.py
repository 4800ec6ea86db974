"""Sorts the sentences of a search into batches of a few shapes, each of which compiles once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from bdnmt_jax.model.hardware import on_accelerator

Lengths = Int[np.ndarray, "sentences"]
_COMMON = 4  # The batches that earn a shape of their own, if many more such jobs will follow.


class Batch(NamedTuple):
    sentences: Int[np.ndarray, "chosen"]
    rows: int
    length: int


def make_batches(lengths: Lengths, tokens: int, often: bool) -> list[Batch]:
    """Each has about `tokens` with padding. The longest sentences come first."""
    power = 2 ** np.ceil(np.log2(lengths)).astype(int)
    if on_accelerator():
        padded = np.maximum(power, 64)
    else:  # Padding costs a CPU more than shapes do.
        loose = np.maximum(np.where(4 * lengths > 3 * power, power, 3 * power // 4), 16)
        tight = np.where(lengths > 24, loose, np.maximum(lengths + -lengths % 4, 12))
        common = np.bincount(tight)[tight] * tight >= _COMMON * tokens
        padded = np.where(common & often, tight, loose)

    order, batches = np.argsort(-lengths, kind="stable"), []
    while len(order):
        length = int(padded[order[0]])
        # A line typed at a terminal should not wait for a whole batch of padding.
        rows = max(1, tokens // length if len(lengths) > 4 else min(tokens // length, 4))
        batches.append(Batch(order[:rows], rows, length))
        order = order[rows:]
    return batches
