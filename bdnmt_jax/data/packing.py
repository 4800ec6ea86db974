"""Packs examples into rows of one length, so that a step compiles once and wastes no work."""

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.data.batches import Rows, TranslationBatch
from bdnmt_jax.data.examples import POSITION, TAG, TOKEN, Examples
from bdnmt_jax.text.subwords import END, PAD


def assign_rows(
    lengths: Int[np.ndarray, "examples sides"], length: int
) -> Int[np.ndarray, "examples"]:
    """Best-fit decreasing, with all examples of one size placed at once."""
    sizes = lengths.max(axis=1)
    order = np.argsort(-sizes, kind="stable")
    assigned = np.empty(len(sizes), np.int64)
    used = np.zeros_like(lengths)  # No packing needs more rows than there are examples.
    opened = 0
    for group in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        size = sizes[group[0]]
        free = length - used[:opened].max(axis=1)
        tightest = np.argsort(free, kind="stable")
        rows = np.repeat(tightest, free[tightest] // size)[: len(group)]
        new_rows = opened + np.arange(len(group) - len(rows)) // (length // size)
        assigned[group] = np.concatenate([rows, new_rows])
        np.add.at(used, assigned[group], lengths[group])
        opened = max(opened, assigned[group].max() + 1)
    return assigned


def pack(
    examples: Examples, length: int, multiple: int, rng: np.random.Generator
) -> tuple[list[Rows], Float[np.ndarray, "rows length"]]:
    """Returns each side's rows, shuffled and padded to a `multiple`, and the last side's weights.

    No example may be longer than `length`.
    """
    rows = assign_rows(examples.lengths, length)
    total = -(-(rows.max() + 1) // multiple) * multiple
    rows = rng.permutation(total)[rows]
    order = np.argsort(rows, kind="stable")
    examples, rows = examples.take(order), rows[order]
    first = np.searchsorted(rows, rows)  # The first example of each example's row.
    segments = np.arange(len(rows)) - first + 1

    packed = []
    for side in examples.sides:
        shifts = rows * length - side.offsets[first]
        cells = shifts[side.owners] + np.arange(len(side.values))
        grid = np.zeros((4, total * length), np.int32)
        grid[:3, cells] = side.values.T
        grid[3, cells] = segments[side.owners]
        grid = grid.reshape(4, total, length)
        packed.append(Rows(grid[TOKEN], grid[3], grid[POSITION], grid[TAG]))
    weights = np.zeros(total * length, np.float32)
    weights[cells] = examples.weights[side.owners]
    return packed, weights.reshape(total, length)


def translation_batch(
    source: Rows, target: Rows, weights: Float[np.ndarray, "rows length"]
) -> TranslationBatch:
    """Shifts the target by one, so that the decoder starts each sentence from an end mark."""
    previous = np.where(target.positions == 0, END, np.roll(target.tokens, 1, axis=1))
    inputs = np.where(target.segments > 0, previous, PAD).astype(np.int32)
    return TranslationBatch(source, target._replace(tokens=inputs), target.tokens, weights)
