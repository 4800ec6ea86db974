"""Token ids on disk, memory-mapped, so that a corpus need not fit in memory."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from bdnmt_jax.text.ragged import Ragged


def write_store(folder: Path, chunks: Iterable[Sequence[Ragged]], sides: int) -> None:
    """Writes a corpus a chunk at a time. A parallel corpus has two sides."""
    lengths: list[list[np.ndarray]] = [[np.zeros(1, np.int64)] for _ in range(sides)]
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context((folder / f"{i}.tokens").open("wb")) for i in range(sides)]
        for chunk in chunks:
            for side, sentences in enumerate(chunk):
                files[side].write(sentences.values.astype("<i4").tobytes())
                lengths[side].append(sentences.lengths)
    for side in range(sides):
        np.save(folder / f"{side}.offsets.npy", np.cumsum(np.concatenate(lengths[side])))


def open_store(folder: Path) -> tuple[Ragged, ...]:
    return tuple(
        Ragged(np.memmap(path, "<i4", "r"), np.load(path.with_suffix(".offsets.npy"), "r"))
        for path in sorted(folder.glob("*.tokens"))
    )
