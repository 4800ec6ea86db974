"""The exact neighbour search in both directions, here and in FAISS, on random vectors.

    python -m benchmarks.mining_search --sources=200000 --targets=200000

Ours reads the vectors from disk, as mining does, and its time includes compiling. It runs first,
so that the peak memory is its own.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import faiss
import jax
import numpy as np

from bdnmt_jax.mining.search import nearest
from bdnmt_jax.mining.vectors import Vectors, stored_vectors, unit
from bdnmt_jax.model.hardware import tune_process

K = 4


def ours(sources: Vectors, targets: Vectors) -> list[np.ndarray]:
    return [found.indices for found in nearest(sources, targets, K)]


def peer(sources: Vectors, targets: Vectors) -> list[np.ndarray]:
    found = []
    for queries, stored in ((sources, targets), (targets, sources)):
        index = faiss.IndexFlatIP(stored.shape[1])
        index.add(stored)
        found.append(index.search(queries, K)[1])
    return found


def timed(name: str, search: Callable[..., list[np.ndarray]], *sides: Vectors) -> np.ndarray:
    wall, cpu = time.perf_counter(), time.process_time()
    found = search(*sides)
    print(f"{name}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")
    return np.concatenate(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=200_000)
    parser.add_argument("--targets", type=int, default=200_000)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--faiss", action=argparse.BooleanOptionalAction, default=True)
    flags = parser.parse_args()
    tune_process()
    jax.config.update("jax_enable_compilation_cache", False)
    rng = np.random.default_rng(0)

    def draw(rows: np.ndarray) -> Vectors:
        return rng.random((len(rows), flags.width), np.float32) - 0.5

    with tempfile.TemporaryDirectory() as folder:
        sides = [
            stored_vectors(Path(folder, name), (count, flags.width), 8192, draw, name)
            for name, count in (("sources", flags.sources), ("targets", flags.targets))
        ]
        found = timed(f"bdnmt_jax, JAX {jax.__version__}", ours, *sides)
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
        if flags.faiss:
            expected = timed("FAISS", peer, *map(unit, sides))
            print(f"The same neighbours in the same order: {np.mean(found == expected):.3%}")


if __name__ == "__main__":
    main()
