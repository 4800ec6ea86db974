"""Exact nearest neighbours by cosine, in both directions, from one pass over blocks."""

import time
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bdnmt_jax.mining.progress import progress_bar
from bdnmt_jax.mining.vectors import Vectors
from bdnmt_jax.model.hardware import on_accelerator
from bdnmt_jax.model.sharding import Placement

_GROUP = 16
_CHECKPOINT_SECONDS = 60


class Neighbours(NamedTuple):
    """Each sentence's closest sentences in the other corpus, closest first."""

    similarities: Float[np.ndarray, "sentences k"]
    indices: Int[np.ndarray, "sentences k"]

    def first(self, k: int) -> "Neighbours":
        return Neighbours(self.similarities[:, :k], self.indices[:, :k])

    def ranked_by(self, similarities: Float[np.ndarray, "sentences k"]) -> "Neighbours":
        """The same sentences, with other similarities."""
        order = np.argsort(-similarities, axis=1, kind="stable")
        return Neighbours(*(np.take_along_axis(x, order, 1) for x in (similarities, self.indices)))


def nearest(
    sources: Vectors, targets: Vectors, k: int, block: int = 0, checkpoint: Path | None = None
) -> tuple[Neighbours, Neighbours]:
    """The `k` nearest targets of each source, and sources of each target.

    Each device compares `block` sources with `block` targets at a time, and nothing else of the
    vectors is in memory. A search that was interrupted goes on from its `checkpoint`.
    """
    placement = Placement()
    block = block or (16_384 if on_accelerator() else 1024)
    stripe = placement.devices * _even_size(-(-len(sources) // placement.devices), block)
    done = 0
    forward = _empty(len(sources), min(k, len(targets)))
    backward = _empty(len(targets), min(k, len(sources)))
    if checkpoint and checkpoint.exists():
        with np.load(checkpoint) as file:
            done, *arrays = file.values()
        done, forward, backward = int(done), Neighbours(*arrays[:2]), Neighbours(*arrays[2:])

    saved = time.monotonic()
    with progress_bar("Searching", len(sources), done) as bar:
        for start in range(done, len(sources), stripe):
            done = min(start + stripe, len(sources))
            found = _search_stripe(
                _padded(sources, start, stripe), start, done, targets, backward, block, k, placement
            )
            _write(forward, start, found)
            bar.update(done - start)
            due = done == len(sources) or time.monotonic() - saved > _CHECKPOINT_SECONDS
            if checkpoint and due:
                np.savez(draft := checkpoint.with_suffix(".draft.npz"), done, *forward, *backward)
                draft.replace(checkpoint)
                saved = time.monotonic()
    return forward, backward


def _search_stripe(
    sources: Vectors,
    first: int,
    end: int,
    targets: Vectors,
    backward: Neighbours,
    block: int,
    k: int,
    placement: Placement,
) -> Neighbours:
    """The neighbours of sources `first` to `end`. Updates those of all the targets in place."""

    def by_device(x: np.ndarray) -> np.ndarray:
        return x.reshape(placement.devices, -1, x.shape[-1])

    empty = _empty(len(sources), min(k, len(targets)))
    rows, found = placement.put_rows(jax.tree.map(by_device, (sources, empty)))
    size = _even_size(len(targets), block)
    for start in range(0, len(targets), size):
        parts = jax.tree.map(lambda x, start=start: _padded(x, start, size), (targets, backward))
        columns, known = jax.device_put(parts, placement.replicated)
        found, known = _compare(rows, columns, found, known, (first, end), (start, len(targets)))
        _write(backward, start, known)
    return Neighbours(*(np.concatenate(np.asarray(x)) for x in found))


@jax.jit
def _compare(
    sources: Float[Array, "devices rows width"],
    targets: Float[Array, "columns width"],
    forward: Neighbours,
    backward: Neighbours,
    source_span: tuple[int, int],
    target_span: tuple[int, int],
) -> tuple[Neighbours, Neighbours]:
    """Merges one block's neighbours into those known. A span is the first index, and the end."""
    devices, rows, _ = sources.shape
    source_ids = source_span[0] + jnp.arange(devices * rows).reshape(devices, rows)
    target_ids = target_span[0] + jnp.arange(len(targets))
    cosines = jnp.einsum("drw,cw->drc", _unit(sources), _unit(targets), precision="highest")
    real = (source_ids < source_span[1])[..., None] & (target_ids < target_span[1])
    cosines = jnp.where(real, cosines, -jnp.inf)

    best, places = _top(cosines, forward.indices.shape[-1], axis=2)
    forward = _merge(forward, best, target_ids[places])
    # Each device finds its own best first, so that only those travel between devices.
    best, places = _top(cosines, backward.indices.shape[-1], axis=1)
    pooled = (jnp.hstack(x) for x in (best, source_ids[:, :1, None] + places))
    return forward, _merge(backward, *pooled)


def _top(
    values: Float[Array, "devices rows columns"], k: int, axis: int
) -> tuple[Float[Array, "devices other k"], Int[Array, "devices other k"]]:
    """`top_k` along an axis, but faster: the best k values lie in the k best groups."""
    size = values.shape[axis]
    if size % _GROUP or size <= k * _GROUP:
        return jax.lax.top_k(jnp.moveaxis(values, axis, -1), min(k, size))
    shape = (*values.shape[:axis], _GROUP, size // _GROUP, *values.shape[axis + 1 :])
    _, groups = jax.lax.top_k(jnp.moveaxis(values.reshape(shape).max(axis), axis, -1), k)
    members = groups[..., None] + jnp.arange(0, size, size // _GROUP)
    members = members.reshape(*groups.shape[:-1], -1)
    chosen = jnp.take_along_axis(values, jnp.moveaxis(members, -1, axis), axis, mode="clip")
    best, places = jax.lax.top_k(jnp.moveaxis(chosen, axis, -1), k)
    return best, jnp.take_along_axis(members, places, -1)


def _merge(known: Neighbours, similarities: Array, indices: Array) -> Neighbours:
    similarities = jnp.concatenate([known.similarities, similarities], -1)
    indices = jnp.concatenate([known.indices, indices], -1)
    best, places = jax.lax.top_k(similarities, known.indices.shape[-1])
    return Neighbours._make((best, jnp.take_along_axis(indices, places, -1)))


def _unit(vectors: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
    vectors = vectors.astype(jnp.float32)
    return vectors / jnp.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def _even_size(count: int, block: int) -> int:
    """A size up to `block` that cuts `count` into blocks with little padding."""
    size = -(-count // -(-count // block))
    return min(size + -size % _GROUP, block)


def _empty(count: int, k: int) -> Neighbours:
    return Neighbours(np.full((count, k), -np.inf, np.float32), np.zeros((count, k), np.int32))


def _padded(array: np.ndarray, start: int, size: int) -> np.ndarray:
    part = np.asarray(array[start : start + size])
    return part if len(part) == size else np.pad(part, ((0, size - len(part)), (0, 0)))


def _write(whole: Neighbours, start: int, part: Neighbours) -> None:
    for array, values in zip(whole, part, strict=True):
        array[start : start + len(values)] = np.asarray(values)[: len(array) - start]
