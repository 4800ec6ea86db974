"""Where arrays live: the one mesh, and how weights and batches are spread over it."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from bdnmt_jax.model import hosts
from bdnmt_jax.model.hardware import on_accelerator

Tree = TypeVar("Tree")

_AXES = "data", "fsdp"
_LEAST_SPLIT = 2**14  # A smaller array costs more to gather than splitting it saves.


def pad_rows(arrays: Tree, multiple: int, axis: int) -> Tree:
    """Adds rows of zeros on `axis`, up to a multiple."""

    def pad(x: np.ndarray) -> np.ndarray:
        widths = [(0, -size % multiple if i == axis else 0) for i, size in enumerate(x.shape)]
        return np.pad(x, widths) if widths[axis][1] else x

    return cast(Tree, jax.tree.map(pad, arrays))


class Placement:
    """Each device takes some rows of a batch. Along `fsdp`, devices also split the weights."""

    def __init__(self, devices: Sequence[jax.Device] | None = None, fsdp: int = 1) -> None:
        """By default, this process's devices. `fsdp` shrinks to a number that divides them."""
        # In this order a process holds consecutive rows, and weights are split among neighbours.
        ordered = sorted(devices or jax.local_devices(), key=lambda device: device.process_index)
        self.mesh = Mesh(np.array(ordered).reshape(-1, math.gcd(fsdp, len(ordered))), _AXES)

    @property
    def devices(self) -> int:
        return int(self.mesh.size)

    @property
    def fsdp(self) -> int:
        return int(self.mesh.shape["fsdp"])

    @property
    def is_one_cpu(self) -> bool:
        """Whether work can be handed to its cores in any order."""
        return self.devices == 1 and not on_accelerator()

    @functools.cached_property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @functools.cached_property
    def local(self) -> "Placement":
        """This process's devices, each with whole weights. They can work without the others."""
        return Placement(self.mesh.local_devices)

    def rows(self, axis: int = 0) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(*[None] * axis, _AXES))

    def weights(self, tree: Any) -> Any:
        """The sharding of each weight, or of its optimiser state: split along its longest axis."""

        def sharding(x: jax.Array) -> NamedSharding:
            axes = [(size, axis) for axis, size in enumerate(x.shape) if size % self.fsdp == 0]
            if self.fsdp == 1 or x.size < _LEAST_SPLIT or not axes:
                return self.replicated
            return NamedSharding(self.mesh, PartitionSpec(*[None] * max(axes)[1], "fsdp"))

        return jax.tree.map(sharding, tree)

    def put_rows(self, arrays: Tree, axis: int = 0) -> Tree:
        """Shares out this process's rows on `axis`, adding rows of zeros to divide them evenly."""
        devices, sharding = self.local.devices, self.rows(axis)
        arrays = pad_rows(arrays, devices, axis)
        if devices == self.devices:
            return cast(Tree, jax.device_put(arrays, sharding))
        return cast(Tree, jax.make_array_from_process_local_data(sharding, arrays))

    def put_weights(self, arrays: Tree) -> Tree:
        """Gives each device its part of NumPy arrays that every process has."""

        def put(x: np.ndarray, sharding: NamedSharding) -> jax.Array:
            return jax.make_array_from_callback(x.shape, sharding, x.__getitem__)

        return cast(Tree, jax.tree.map(put, arrays, self.weights(arrays)))

    def whole(self, tree: Tree) -> Tree:
        """Gathers weights onto `local`, without a copy if they are not split. Collective."""

        def gather(x: jax.Array) -> jax.Array:
            parts = [shard.data for shard in jax.device_put(x, self.replicated).addressable_shards]
            return jax.make_array_from_single_device_arrays(x.shape, self.local.replicated, parts)

        return cast(Tree, jax.tree.map(gather, tree))

    def to_leader(self, tree: Tree) -> Tree:
        """NumPy arrays on the leader, gathered one at a time; None elsewhere. Collective."""

        def fetch(x: jax.Array) -> np.ndarray | None:
            whole = self.whole(x).block_until_ready()
            return np.asarray(whole) if hosts.is_leader() else None

        return cast(Tree, jax.tree.map(fetch, tree))

    def share_out(self, x: jax.Array) -> jax.Array:
        """Inside a compiled function, gives each device a part of the first axis."""
        return cast(jax.Array, jax.lax.with_sharding_constraint(x, self.rows()))

    def gather(self, x: jax.Array) -> jax.Array:
        """Inside a compiled function, gives each device all of an array."""
        return cast(jax.Array, jax.lax.with_sharding_constraint(x, self.replicated))

    def like_weights(self, tree: Tree) -> Tree:
        """Inside a compiled function, spreads arrays as weights of their shapes are."""
        return cast(Tree, jax.lax.with_sharding_constraint(tree, self.weights(tree)))
