"""Sentence vectors on disk, and the map that makes two languages' vectors comparable."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.mining.progress import progress_bar

Vectors = Float[np.ndarray, "sentences width"]
Indices = Int[np.ndarray, "sentences"]

_STORED = np.dtype("<f2")
_SAMPLE = 50_000
# Added to every variance, as a share of the mean one, so that noise is not blown up.
_SHRINKAGE = 1.0


def stored_vectors(
    path: Path,
    shape: tuple[int, int],
    chunk: int,
    compute: Callable[[Indices], Vectors],
    name: str,
) -> Vectors:
    """Maps a file of vectors into memory, after computing the chunks that it lacks."""
    count, row_bytes = shape[0], shape[1] * _STORED.itemsize
    with path.open("ab") as file:
        done = file.tell() // row_bytes
        file.truncate(done * row_bytes)  # A kill may have left half a vector.
        with progress_bar(name, count, done) as bar:
            for start in range(done, count, chunk):
                rows = np.arange(start, min(start + chunk, count))
                file.write(compute(rows).astype(_STORED).tobytes())
                file.flush()
                bar.update(len(rows))
    return np.memmap(path, _STORED, "r", shape=shape)


@dataclasses.dataclass(frozen=True)
class Whitening:
    """Removes what all of a language's vectors share, and evens out the directions that remain."""

    means: Float[np.ndarray, "languages width"]
    matrix: Float[np.ndarray, "width width"]

    @classmethod
    def fit(cls, corpora: Sequence[Vectors]) -> Self:
        samples = [each[spread_sample(len(each))].astype(np.float32) for each in corpora]
        means = np.stack([sample.mean(axis=0, dtype=np.float64) for sample in samples])
        centred = np.concatenate([x - mean for x, mean in zip(samples, means, strict=True)])
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        floor = _SHRINKAGE * variances.mean() + 1e-12
        return cls(means.astype(np.float32), (axes / np.sqrt(variances + floor)).astype(np.float32))

    def __call__(self, vectors: Vectors, language: int) -> Vectors:
        return (vectors - self.means[language]) @ self.matrix


def spread_sample(count: int) -> Indices:
    """Enough sentences for a corpus's statistics."""
    return np.arange(0, count, -(-count // _SAMPLE))


def unit(vectors: Vectors) -> Vectors:
    """Scaled to length 1. A vector of zeros stays as it is."""
    vectors = vectors.astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
