"""Process-wide settings that make JAX fast, and the precision that suits the device."""

import ctypes
import functools
import os
import platform
from pathlib import Path

import jax
import jax.numpy as jnp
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
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        info = Path("/proc/cpuinfo")
        return info.exists() and "avx512_bf16" in info.read_text()
    # NVIDIA's cards have them from compute capability 8 on.
    return not str(getattr(device, "compute_capability", "")).startswith(("5.", "6.", "7."))


def compute_dtype(precision: str = "auto") -> DTypeLike:
    """With "auto", bfloat16 on an accelerator that has it, and float32 elsewhere."""
    if precision == "auto":
        precision = "bfloat16" if on_accelerator() and has_bfloat16() else "float32"
    return jnp.dtype(precision)
