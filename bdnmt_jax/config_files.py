"""Loads a config file and applies `--config.KEY=VALUE` flags to it."""

import ast
import difflib
import inspect
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_flags import config_path

from bdnmt_jax.config import flatten
from bdnmt_jax.errors import UserError

_PREFIX = "--config."


def load_config(name: str) -> ConfigDict:
    """Runs `get_config()` of a Python file, or of the packaged config with this name.

    `NAME:VARIANT` runs `get_config(VARIANT)`.
    """
    name, *variant = [name] if name.endswith(".py") else name.rsplit(":", 1)
    package = Path(__file__).parent  # A wheel has the configs inside it; a checkout, beside it.
    packaged = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    # The README's `configs/acp_at.py` works outside a checkout too.
    short = name.removeprefix("configs/").removesuffix(".py")
    path = next((p for p in (Path(name), packaged / f"{short}.py") if p.is_file()), None)
    if path is None:
        found = (path.relative_to(packaged) for path in packaged.rglob("[!_]*.py"))
        names = ", ".join(sorted(path.with_suffix("").as_posix() for path in found))
        raise UserError(f"There is no config {name}. Name a Python file, or one of {names}.")
    module = runpy.run_path(str(path)) if path.suffix == ".py" else {}
    if "get_config" not in module:
        raise UserError(f"{path} is not a config: a Python file that defines get_config().")
    if variant and not inspect.signature(module["get_config"]).parameters:
        raise UserError(f"{name} has no variants. Leave out :{variant[0]}.")
    return module["get_config"](*variant)


def apply_overrides(config: ConfigDict, flags: Sequence[str]) -> None:
    remaining = iter(flags)
    for flag in remaining:
        if not flag.startswith(_PREFIX):
            raise UserError(f"Unknown argument {flag}. Settings look like {_PREFIX}minutes=20.")
        key, equals, text = flag.removeprefix(_PREFIX).partition("=")
        settings = [known for known in flatten(config) if "objectives" not in known]
        if key not in settings:
            close = [known for known in settings if known.endswith(f".{key}")]
            close = close or difflib.get_close_matches(key, settings, n=1)
            hint = f"Did you mean {close[0]}?" if close else "docs/recipes.md lists them."
            raise UserError(f"The config has no setting {key}. {hint}")
        text = text if equals else next(remaining, "")
        config_path.set_value(key, config, _parse(key, text, config_path.get_value(key, config)))


def _parse(key: str, text: str, current: Any) -> Any:
    try:
        if key.endswith("decay") and key.startswith("stages"):
            return text if text == "inverse_sqrt" else ast.literal_eval(text)
        if isinstance(current, bool):
            return {"true": True, "false": False}[text.lower()]
        if isinstance(current, tuple):
            return tuple(item.strip() for item in text.split(",") if item.strip())
        return type(current)(text)
    except (KeyError, ValueError, SyntaxError):
        raise UserError(f"{key} cannot be {text!r}. Give a value like {current!r}.") from None
