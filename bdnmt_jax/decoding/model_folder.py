"""A trained model on disk: complete, movable, and free of the devices that it was trained on."""

import dataclasses
import shutil
from pathlib import Path
from typing import Self

import jax
import orbax.checkpoint as ocp

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction, View
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import RunFolder, read_record, replacing, write_record

_CARD, _WEIGHTS, _ASSETS = "model.json", "weights", "assets"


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


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: ModelCard
    assets: Assets

    @classmethod
    def open(cls, path: Path) -> Self:
        """Opens a model folder, or that of a run."""
        run = RunFolder(path)
        folder = next((f for f in (path, run.model) if (f / _CARD).is_file()), None)
        if folder is None and run.config.is_file():
            raise UserError(f"{path} has no model yet. Train until its first stage has ended.")
        if folder is None:
            raise UserError(f"{path} is neither a run nor a model folder. Name a run's --workdir.")
        record = read_record(folder / _CARD)
        card = ModelCard(
            architecture=Architecture(**record.pop("architecture")),
            languages=tuple(record.pop("languages")),
            directions=tuple(Direction(View(*s), View(*t)) for s, t in record.pop("directions")),
            **record,
        )
        return cls(folder, card, Assets(folder / _ASSETS, card.languages))

    @staticmethod
    def write(folder: Path, card: ModelCard, assets: Assets, params: Params) -> None:
        with replacing(folder) as draft:
            shutil.copytree(assets.folder, draft / _ASSETS)
            write_record(draft / _CARD, dataclasses.asdict(card))
            ocp.PyTreeCheckpointer().save((draft / _WEIGHTS).absolute(), params)

    def params(self, placement: Placement) -> Params:
        return read_weights(self.path / _WEIGHTS, placement)


def read_weights(path: Path, placement: Placement) -> Params:
    """Reads an Orbax tree onto these devices, whatever devices wrote it."""
    checkpointer, path = ocp.PyTreeCheckpointer(), path.absolute()
    place = ocp.ArrayRestoreArgs(sharding=placement.replicated)
    try:
        tree = checkpointer.metadata(path).item_metadata.tree
        return dict(checkpointer.restore(path, restore_args=jax.tree.map(lambda _: place, tree)))
    except (OSError, ValueError, AttributeError) as error:
        raise UserError(f"{path}: the weights are missing or damaged. Copy them again.") from error
