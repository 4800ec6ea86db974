"""Neural machine translation from monolingual text and a bilingual dictionary."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bdnmt_jax.decoding.translator import Translator
    from bdnmt_jax.errors import UserError
    from bdnmt_jax.lexicon.lexicon import Lexicon
    from bdnmt_jax.training.run import train

__all__ = ["Lexicon", "Translator", "UserError", "train"]

# Loaded on first use, so that `--help` and `gloss` do not wait for JAX.
_MODULES = {
    "Lexicon": "lexicon.lexicon",
    "Translator": "decoding.translator",
    "UserError": "errors",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
