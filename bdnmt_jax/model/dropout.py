"""Dropout with masks from an integer hash, which costs a fraction of `jax.random`."""

import dataclasses
import zlib
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32


@dataclasses.dataclass(frozen=True)
class Dropout:
    """The dropout of one forward pass. The default drops nothing."""

    seed: UInt32[Array, ""] | int = 0
    rate: float = 0.0
    attention_rate: float = 0.0
    part: Int[Array, ""] | int = 0  # Which of a batch's equal runs of rows the pass is given.

    def within(self, site: Sequence[str]) -> "Dropout":
        """The same rates, with masks of its own."""
        if not (self.rate or self.attention_rate):
            return self
        name = jnp.uint32(zlib.crc32("/".join(site).encode()))
        return dataclasses.replace(self, seed=_mix(jnp.uint32(self.seed) ^ name))

    def activations(self, x: Float[Array, "*shape"], site: Sequence[str]) -> Float[Array, "*shape"]:
        return self._drop(x, self.rate, site)

    def attention(self, x: Float[Array, "*shape"], site: Sequence[str]) -> Float[Array, "*shape"]:
        return self._drop(x, self.attention_rate, site)

    def _drop(
        self, x: Float[Array, "*shape"], rate: float, site: Sequence[str]
    ) -> Float[Array, "*shape"]:
        if rate == 0:
            return x
        # Hashing the global index gives the same mask however the array is sharded.
        index = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape)
        first = self.within(site).seed + jnp.uint32(self.part) * jnp.uint32(x.size)
        keep = _mix(index + first) >= jnp.uint32(rate * 2**32)
        return jnp.where(keep, x * (1 / (1 - rate)), 0)


# So that it can be passed to a traced block.
jax.tree_util.register_dataclass(Dropout, ["seed", "part"], ["rate", "attention_rate"])


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Spreads consecutive integers over the high bits, which the threshold reads."""
    x = x * jnp.uint32(0x9E3779B1)
    x = (x ^ (x >> 15)) * jnp.uint32(0x85EBCA6B)
    return (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)


NO_DROPOUT = Dropout()
