"""Softmax and layer norm, with their sums and gradients written so that a CPU runs them fast.

There, XLA hands a reduction and the arithmetic around it to a library that stores every
intermediate array. It compiles a matrix-vector product itself, and fuses the rest.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bdnmt_jax.model.hardware import on_accelerator

Vectors = Float[Array, "*rows size"]
Vector = Float[Array, "size"]
Sums = Float[Array, "*rows 1"]


def row_sums(x: Vectors, weights: Vector | None = None) -> Sums:
    if on_accelerator():
        return (x if weights is None else x * weights).sum(axis=-1, keepdims=True)
    if weights is None:  # Ones that the compiler could see would become a reduction again.
        weights = jax.lax.optimization_barrier(jnp.ones(x.shape[-1], x.dtype))
    return jnp.matmul(x, weights, precision="highest")[..., None]


def log_sum_exp(x: Vectors) -> Float[Array, "*rows"]:
    powers, largest = _powers(x)
    return (jnp.log(row_sums(powers)) + largest)[..., 0]


@jax.custom_vjp
def softmax(x: Vectors) -> Vectors:
    return _softmax_forward(x)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def layer_norm(x: Vectors, scale: Vector, bias: Vector, epsilon: float) -> Vectors:
    return _norm_forward(x, scale, bias, epsilon)[0]


def _powers(x: Vectors) -> tuple[Vectors, Sums]:
    largest = jax.lax.stop_gradient(x).max(axis=-1, keepdims=True)
    return jnp.exp(x - largest), largest


def _softmax_forward(x: Vectors) -> tuple[Vectors, tuple[Vectors, Sums]]:
    powers, _ = _powers(x)
    factors = 1 / row_sums(powers)
    return powers * factors, (powers, factors)


def _softmax_backward(saved: tuple[Vectors, Sums], gradient: Vectors) -> tuple[Vectors]:
    powers, factors = saved
    return (powers * factors * (gradient - factors * row_sums(powers * gradient)),)


def _norm_forward(
    x: Vectors, scale: Vector, bias: Vector, epsilon: float
) -> tuple[Vectors, tuple[Vectors, Sums, Sums, Vector]]:
    mean = row_sums(x) / len(scale)
    variance = jnp.maximum(row_sums(x * x) / len(scale) - mean * mean, 0)
    factors = jax.lax.rsqrt(variance + epsilon)
    return (x - mean) * factors * scale + bias, (x, mean, factors, scale)


def _norm_backward(
    epsilon: float, saved: tuple[Vectors, Sums, Sums, Vector], gradient: Vectors
) -> tuple[Vectors, Vector, Vector]:
    x, mean, factors, scale = saved
    normed, rows = (x - mean) * factors, range(x.ndim - 1)
    along = gradient * normed
    if not on_accelerator():  # Or each use recomputes the gradient from many layers above.
        gradient, along = jax.lax.optimization_barrier((gradient, along))
    drift = (row_sums(gradient, scale) + normed * row_sums(along, scale)) / len(scale)
    return factors * (gradient * scale - drift), along.sum(rows), gradient.sum(rows)


softmax.defvjp(_softmax_forward, _softmax_backward)
layer_norm.defvjp(_norm_forward, _norm_backward)
