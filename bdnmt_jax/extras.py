"""Imports what needs an optional dependency."""

import importlib
from types import ModuleType

from bdnmt_jax.errors import UserError


def import_extra(module: str, extra: str) -> ModuleType:
    """`extra` is the one of setup.cfg that brings what `module` needs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs {error.name}. In a clone of bdnmt_jax, run: pip install '.[{extra}]'"
        ) from None
