"""A trained model on disk: complete, movable, and free of the devices that it was trained on."""

import dataclasses
import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Self

import jax
import numpy as np
import orbax.checkpoint as ocp

from bdnmt_jax.bucket import local_copy
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction, View
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import (
    CARD,
    CONFIG,
    MODEL,
    RunFolder,
    read_record,
    replacing,
    write_record,
)

_WEIGHTS, _ASSETS = "weights", "assets"
CTRANSLATE2 = "ctranslate2"  # In such an export, this takes the place of the weights.


@dataclasses.dataclass(frozen=True)
class ModelCard:
    """All that is known about a model, besides its weights and assets."""

    architecture: Architecture
    languages: tuple[str, ...]
    directions: tuple[Direction, ...]  # What it was trained to translate.
    max_length: int  # Of the sentences that it was trained on, in pieces.
    slots: str  # See `lexicon.slots` in the config.
    chrf_beta: int
    checkpoint: str = ""  # The stage and round of its run that the weights come from.
    beam: int = 4  # For translating, unless another is asked for.


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: ModelCard
    assets: Assets

    @classmethod
    def open(cls, path: Path) -> Self:
        """Opens a model folder, or that of a run. One in a bucket is copied first."""
        needed = CARD, _WEIGHTS, CTRANSLATE2, _ASSETS, MODEL, CONFIG
        run = RunFolder(local_copy(path, lambda name: name.parts[0] in needed))
        folder = next((f for f in (run.path, run.model) if (f / CARD).is_file()), None)
        if folder is None and run.config.is_file():
            raise UserError(f"{path} has no model yet. Train until its first stage has ended.")
        if folder is None:
            raise UserError(f"{path} is neither a run nor a model folder. Name a run's --workdir.")
        record = read_record(folder / CARD)
        tokenizer = record.pop("tokenizer", None)
        card = ModelCard(
            architecture=Architecture(**record.pop("architecture")),
            languages=tuple(record.pop("languages")),
            directions=tuple(Direction(View(*s), View(*t)) for s, t in record.pop("directions")),
            **record,
        )
        assets = Assets(folder / _ASSETS, card.languages)
        if tokenizer and tokenizer != _digest(assets):
            raise UserError(
                f"{assets.folder} has a tokenizer that the weights were not trained with. "
                "Copy the whole model folder again."
            )
        return cls(folder, card, assets)

    @staticmethod
    def write(folder: Path, card: ModelCard, assets: Assets, params: Params) -> None:
        with replacing(folder) as draft:
            ModelFolder.write_description(draft, card, assets)
            write_arrays(draft / _WEIGHTS, params)

    @staticmethod
    def write_description(folder: Path, card: ModelCard, assets: Assets) -> None:
        """Writes all but the weights, into a folder that exists."""
        shutil.copytree(assets.folder, folder / _ASSETS)
        write_record(folder / CARD, dataclasses.asdict(card) | {"tokenizer": _digest(assets)})

    @property
    def is_ctranslate2(self) -> bool:
        return (self.path / CTRANSLATE2).is_dir()

    def require_weights(self) -> None:
        if self.is_ctranslate2:
            raise UserError(f"{self.path} is a CTranslate2 export. Name the run that it came from.")

    def params(self, placement: Placement) -> Params:
        self.require_weights()
        return placement.put_weights(read_arrays(self.path / _WEIGHTS))


def write_arrays(path: Path, arrays: Params) -> None:
    """Writes an Orbax tree that records no devices."""
    try:
        _checkpointer().save(path.absolute(), jax.device_get(arrays))
    except ValueError as error:  # How TensorStore reports the system's errors.
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from error
        raise


def read_arrays(path: Path) -> Params:
    """Reads an Orbax tree as NumPy arrays, whatever devices wrote it."""
    checkpointer, path = _checkpointer(), path.absolute()
    plain = ocp.RestoreArgs(restore_type=np.ndarray)
    try:
        tree = checkpointer.metadata(path).item_metadata.tree
        return dict(checkpointer.restore(path, restore_args=jax.tree.map(lambda _: plain, tree)))
    except (OSError, ValueError, AttributeError) as error:
        raise UserError(f"{path}: the weights are missing or damaged. Copy them again.") from error


def _digest(assets: Assets) -> str:
    return hashlib.sha256(assets.tokenizer.model).hexdigest()[:16]


def _checkpointer() -> ocp.Checkpointer:
    """One that works alone, and waits for no other process."""
    alone = ocp.options.MultiprocessingOptions(jax.process_index(), {jax.process_index()})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
