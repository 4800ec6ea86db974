"""Process-wide settings that make JAX fast, and the precision that suits the device."""

import ctypes
import functools
import os
import platform
import timeit
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from bdnmt_jax.cache import cache_folder

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


@functools.cache
def tune_process() -> None:
    """Call before the first computation. Leaves alone a compilation cache that the user chose."""
    if platform.libc_ver()[0] == "glibc":
        # XLA allocates a step's scratch memory anew each time. If glibc hands it back to the
        # system in between, page faults take a quarter of the step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_ARENA_MAX, 1)
    flags = os.environ.get("XLA_FLAGS", "")
    if _cpu_has_bfloat16() and "vector_width" not in flags:
        # XLA avoids 512-bit vectors, which slowed the clocks of CPUs older than these.
        os.environ["XLA_FLAGS"] = f"{flags} --xla_cpu_prefer_vector_width=512".strip()
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_bfloat16() -> bool:
    """Whether the device has instructions for it. Without them it is slower than float32."""
    if not on_accelerator():
        return _cpu_has_bfloat16()
    # NVIDIA's cards have them from compute capability 8 on.
    capability = getattr(jax.local_devices()[0], "compute_capability", "")
    return not str(capability).startswith(("5.", "6.", "7."))


def compute_dtype(precision: str = "auto") -> DTypeLike:
    """With "auto", bfloat16 where it is faster than float32."""
    if precision == "auto":
        faster = has_bfloat16() and (on_accelerator() or _cpu_gains_from_bfloat16())
        precision = "bfloat16" if faster else "float32"
    return jnp.dtype(precision)


def inference_dtype(precision: str = "auto") -> DTypeLike:
    """With "auto", float32 on any CPU: in bfloat16, a batch's shape can decide a near tie."""
    return compute_dtype("float32" if precision == "auto" and not on_accelerator() else precision)


def _cpu_has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "avx512_bf16" in info.read_text()


@functools.cache
def _cpu_gains_from_bfloat16() -> bool:
    """Times a product, because the answer depends on the CPU and the JAX version."""
    if jax.device_count() > 1:
        return False  # The layouts that `products` asks for make devices gather all their rows.
    multiply = jax.jit(functools.partial(jnp.matmul, preferred_element_type=jnp.float32))

    def seconds(x: jax.Array) -> float:
        return timeit.timeit(lambda: multiply(x, x).block_until_ready(), number=1)

    squares = jax.device_put([np.ones((512, 512), dtype) for dtype in (jnp.bfloat16, jnp.float32)])
    narrow, wide = np.min([[seconds(x) for x in squares] for _ in range(20)], axis=0)
    return bool(narrow < 0.85 * wide)
