"""Finds the files of a Hugging Face model, in a local folder or on the Hub."""

import json
from pathlib import Path
from typing import Any

from bdnmt_jax.errors import UserError


def is_pretrained(name: str) -> bool:
    """Whether `name` can only mean a Hugging Face model, and not a run or its model folder."""
    config = Path(name, "config.json")
    return not Path(name).exists() or (config.is_file() and b'"model_type"' in config.read_bytes())


def find(name: str, *filenames: str) -> Path:
    """The first of these files that the model has. A download is made once, and cached."""
    wanted = " or ".join(filenames)
    if Path(name).exists():
        for filename in filenames:
            if (path := Path(name, filename)).is_file():
                return path
        raise UserError(f"{name} has no {wanted}. Name a folder that `save_pretrained` wrote.")

    import huggingface_hub  # Slow to import, and most runs never need it.

    for filename in filenames:
        try:
            return Path(huggingface_hub.hf_hub_download(name, filename))
        except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
            reason = str(error).strip().partition("\n")[0]
    raise UserError(
        f"{name} is not a folder, and its {wanted} could not be fetched from Hugging Face. "
        f"Check the name, or copy the model to a folder and name that. The cause: {reason}"
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError, RecursionError):
        raise damaged(path) from None


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged, or is not what its name says. Fetch it again.")
