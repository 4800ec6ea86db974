"""Attention and the Transformer block."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.dropout import Dropout
from bdnmt_jax.model.normalising import layer_norm, softmax
from bdnmt_jax.model.products import product

Activations = Float[Array, "rows length width"]
Mask = Bool[Array, "rows length keys"]


class KeysValues(NamedTuple):
    """What attention reads: a cache while decoding, or the projected encoder output."""

    keys: Float[Array, "rows heads keys head_width"]
    values: Float[Array, "rows heads keys head_width"]

    def overwritten(self, new: "KeysValues", offset: Int[Array, ""] | int = 0) -> "KeysValues":
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=offset, axis=2)
        return KeysValues(*map(write, self, new))


class Dense(nn.Module):
    """`nn.Dense` with a faster product."""

    features: int
    biased: bool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Activations) -> Float[Array, "rows length features"]:
        # Uniform within ±1/√fan_in, as in XLM.
        init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
        kernel = self.param("kernel", init, (x.shape[-1], self.features))
        y = product(x, kernel, self.dtype)
        if self.biased:
            y += self.param("bias", nn.initializers.zeros, (self.features,)).astype(y.dtype)
        return y


class LayerNorm(nn.Module):
    """`nn.LayerNorm` with a faster gradient."""

    epsilon: float

    @nn.compact
    def __call__(self, x: Activations) -> Activations:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        wide = x.astype(jnp.promote_types(x.dtype, scale.dtype))
        return layer_norm(wide, scale, bias, self.epsilon).astype(x.dtype)


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact one. `nn.gelu` goes through `erfc`, which takes a CPU twice as long."""
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))


class Layer(nn.Module):
    """What all parts of the model share. Weights are float32 whatever `dtype` computes in."""

    architecture: Architecture
    dtype: DTypeLike = jnp.float32

    @nn.nowrap
    def dense(self, features: int) -> Dense:
        return Dense(features, not self.architecture.prenorm, self.dtype)

    @nn.nowrap
    def layer_norm(self) -> LayerNorm:
        return LayerNorm(self.architecture.norm_epsilon)


class Attention(Layer):
    """Multi-head attention, with keys and values projected apart so that they can be cached."""

    def setup(self) -> None:
        width = self.architecture.width
        self.query, self.key, self.value, self.output = (self.dense(width) for _ in range(4))

    def project(self, x: Activations) -> KeysValues:
        return KeysValues(self._split_heads(self.key(x)), self._split_heads(self.value(x)))

    def __call__(
        self, x: Activations, memory: KeysValues, mask: Mask, dropout: Dropout, decoding: bool
    ) -> Activations:
        # Rounding the whole memory for each new token would cost more than it saves.
        dtype = memory.keys.dtype if decoding else self.dtype
        queries = self._split_heads(self.query(x))
        queries *= queries.shape[-1] ** -0.5
        scores = product(queries, memory.keys, dtype, transposed=True, wide=True)
        # A finite fill keeps rows of nothing but padding free of NaNs.
        weights = softmax(jnp.where(mask[:, None], scores, -1e9)).astype(x.dtype)
        weights = dropout.attention(weights, self.path)
        mixed = product(weights, memory.values, dtype)
        return self.output(mixed.swapaxes(1, 2).reshape(x.shape))

    def _split_heads(self, x: Activations) -> Float[Array, "rows heads length head_width"]:
        return x.reshape(*x.shape[:2], self.architecture.heads, -1).swapaxes(1, 2)


class Block(Layer):
    """Self-attention, cross-attention if this is a decoder block, and a feed-forward network."""

    decoder: bool = False

    def setup(self) -> None:
        width = self.architecture.width
        self.attention = Attention(self.architecture, self.dtype)
        self.attention_norm = self.layer_norm()
        if self.decoder:
            self.cross_attention = Attention(self.architecture, self.dtype)
            self.cross_attention_norm = self.layer_norm()
        self.expand = self.dense(width * self.architecture.feed_forward_ratio)
        self.contract = self.dense(width)
        self.feed_forward_norm = self.layer_norm()

    def __call__(
        self,
        x: Activations,
        mask: Mask,
        dropout: Dropout,
        source: KeysValues | None = None,
        source_mask: Mask | None = None,
        cache: KeysValues | None = None,
        cache_offset: Int[Array, ""] | int = 0,
    ) -> tuple[Activations, KeysValues | None]:
        """With a cache, writes the keys and values of `x` into it and attends to all of it."""
        decoding = cache is not None

        def attend(x: Activations) -> Activations:
            nonlocal cache
            memory = self.attention.project(x)
            if cache is not None:
                memory = cache = cache.overwritten(memory, cache_offset)
            return self.attention(x, memory, mask, dropout, decoding)

        x = self._residual(x, attend, self.attention_norm, dropout)
        if source is not None and source_mask is not None:
            x = self._residual(
                x,
                lambda x: self.cross_attention(x, source, source_mask, dropout, decoding),
                self.cross_attention_norm,
                dropout,
            )
        return self._residual(x, self._feed_forward, self.feed_forward_norm, dropout), cache

    def _feed_forward(self, x: Activations) -> Activations:
        x = self.expand(x)
        x = nn.relu(x) if self.architecture.prenorm else gelu(x)
        return self.contract(x)

    @nn.nowrap
    def _residual(
        self,
        x: Activations,
        branch: Callable[[Activations], Activations],
        norm: LayerNorm,
        dropout: Dropout,
    ) -> Activations:
        if self.architecture.prenorm:
            return x + dropout.activations(branch(norm(x)), norm.path)
        return norm(x + dropout.activations(branch(x), norm.path))
