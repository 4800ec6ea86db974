"""Importing the package has no side effects, and needs no optional framework."""

import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, sys
import bdnmt_jax

sys.modules.update(dict.fromkeys(["tensorflow", "tensorflow_text", "torch", "ctranslate2"]))
for module in pkgutil.walk_packages(bdnmt_jax.__path__, "bdnmt_jax."):
    if not module.name.startswith("bdnmt_jax.export."):
        importlib.import_module(module.name)

import jax
from jax._src import xla_bridge

assert not xla_bridge.backends_are_initialized()
assert not jax.distributed.is_initialized()
"""


def test_no_module_starts_a_backend_or_needs_tensorflow():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
