"""Where arrays live: the one mesh, and how weights and batches are spread over it."""

from collections.abc import Sequence
from typing import TypeVar, cast

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")


class Placement:
    """Data parallelism: every device holds the weights and takes some rows of each batch."""

    def __init__(self, devices: Sequence[jax.Device] | None = None) -> None:
        self.mesh = Mesh(np.array(devices or jax.devices()), ("data",))
        self.devices: int = self.mesh.size
        self.replicated = NamedSharding(self.mesh, PartitionSpec())

    def put_rows(self, arrays: Tree, axis: int = 0) -> Tree:
        """Shares out the rows on `axis`, adding rows of zeros if they do not divide evenly."""

        def pad(x: np.ndarray) -> np.ndarray:
            widths = [
                (0, -size % self.devices if i == axis else 0) for i, size in enumerate(x.shape)
            ]
            return np.pad(x, widths) if widths[axis][1] else x

        sharding = NamedSharding(self.mesh, PartitionSpec(*[None] * axis, "data"))
        return cast(Tree, jax.device_put(jax.tree.map(pad, arrays), sharding))

    def share_out(self, x: jax.Array) -> jax.Array:
        """Inside a compiled function, gives each device a part of the first axis."""
        sharding = NamedSharding(self.mesh, PartitionSpec("data"))
        return cast(jax.Array, jax.lax.with_sharding_constraint(x, sharding))

    def gather(self, x: jax.Array) -> jax.Array:
        """Inside a compiled function, gives each device all of an array."""
        return cast(jax.Array, jax.lax.with_sharding_constraint(x, self.replicated))
