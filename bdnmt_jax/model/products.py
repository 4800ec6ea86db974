"""Matrix products in a model's precision, arranged so that a CPU's bfloat16 is used."""

import functools

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from bdnmt_jax.model.hardware import on_accelerator

Matrices = Float[Array, "*batch height width"]


def result_dtype(dtype: DTypeLike) -> DTypeLike:
    """That of activations. A CPU has bfloat16 products, but no other bfloat16 arithmetic."""
    return dtype if on_accelerator() else jnp.promote_types(dtype, jnp.float32)


def product(
    a: Matrices, b: Matrices, dtype: DTypeLike, *, transposed: bool = False, wide: bool = False
) -> Matrices:
    """`a @ b`, or `a @ b.mT` if `transposed`, with both rounded to `dtype`.

    If `wide`, the result is at least float32 on any device.
    """
    if result_dtype(dtype) == dtype:
        result = jnp.promote_types(dtype, jnp.float32) if wide else dtype
        return _dot(a.astype(dtype), b.astype(dtype), transposed, result)
    rows = a.reshape(-1, a.shape[-1]) if b.ndim == 2 else a
    return _cpu_product(rows, b, transposed).reshape(*a.shape[:-1], -1)


def _dot(a: Matrices, b: Matrices, transposed: bool, result: DTypeLike = jnp.float32) -> Matrices:
    spec = "...mk,...nk->...mn" if transposed else "...mk,...kn->...mn"
    return jnp.einsum(spec, a, b, preferred_element_type=result)


def _operand(x: Matrices) -> Matrices:
    """XLA falls back to float32, at half the speed, unless an operand is stored row by row."""
    return with_layout_constraint(x.astype(jnp.bfloat16), Layout(tuple(range(x.ndim))))


def _forward(
    a: Matrices, b: Matrices, transposed: bool
) -> tuple[Matrices, tuple[Matrices, Matrices]]:
    a, b = _operand(a), _operand(b)
    return _dot(a, b, transposed), (a, b)


def _backward(
    transposed: bool, operands: tuple[Matrices, Matrices], gradient: Matrices
) -> tuple[Matrices, Matrices]:
    """Rounds the gradient too. JAX's own rule would leave it, and both products, in float32."""
    (a, b), gradient = operands, _operand(gradient)
    left, right = (gradient, a) if transposed else (a, gradient)
    return _dot(gradient, b, not transposed), _dot(_operand(left.mT), right, False)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _cpu_product(a: Matrices, b: Matrices, transposed: bool) -> Matrices:
    return _forward(a, b, transposed)[0]


_cpu_product.defvjp(_forward, _backward)
