"""Weights that a stage starts from, other than those of the stage before."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from bdnmt_jax.data.views import View
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.training.checkpoints import Checkpoints


def copy_encoder(params: Params) -> Params:
    """Starts the decoder as a copy of the encoder. Cross-attention keeps its random weights."""
    decoder = {
        name: {**weights, **params["encoder"].get(name, {})}
        for name, weights in params["decoder"].items()
    }
    params = {**params, "decoder": decoder}
    if "decoder_embedding" in params:
        params["decoder_embedding"] = params["embedding"]
    return dict(jax.tree.map(jnp.copy, params))  # A step cannot donate one buffer twice.


@dataclasses.dataclass(frozen=True)
class Origin:
    """The run or model that `init_from` names."""

    model: ModelFolder
    checkpoints: Checkpoints | None  # Of the stage that was named, if one was.
    decoder_trained: bool

    @classmethod
    def open(cls, name: str) -> Self:
        path, _, stage = (name, "", "") if Path(name).exists() else name.rpartition(":")
        if not path:
            raise UserError(f"init_from: {name} does not exist. Name a run, or RUN:STAGE.")
        model = ModelFolder.open(Path(path))
        if not stage:
            return cls(model, None, bool(model.card.directions))
        run = RunFolder(Path(path))
        checkpoints = Checkpoints(run.checkpoints / stage)
        if (progress := checkpoints.progress()) is None:
            stages = ", ".join(folder.name for folder in run.checkpoints.glob("*")) or "none"
            raise UserError(f"init_from: {path} has no stage {stage!r}. Its stages: {stages}.")
        return cls(model, checkpoints, progress.decoder_trained)

    def architecture(self, settings: ConfigDict, languages: Sequence[str]) -> Architecture:
        """The origin's, with these languages. A config may repeat its sizes but not change them."""
        architecture = self.model.card.architecture
        for key in ("layout", "width", "heads", "encoder_layers", "decoder_layers"):
            if settings[key] and settings[key] != getattr(architecture, key):
                raise UserError(
                    f"model.{key} is {settings[key]}, but {self.model.path} has "
                    f"{getattr(architecture, key)}. Set it to the same."
                )
        return dataclasses.replace(architecture, tags=2 * len(languages))

    def params(self, languages: Sequence[str], fresh: Params, placement: Placement) -> Params:
        """Matches languages by name. One that the origin lacks keeps its row from `fresh`."""
        if self.checkpoints and (progress := self.checkpoints.progress()):
            params = self.checkpoints.params(progress.kept_round, placement)
        else:
            params = self.model.params(placement)
        known = self.model.card.languages
        for name in params.keys() & {"embedding", "decoder_embedding"}:
            old, new = np.asarray(params[name]["tags"]), np.array(fresh[name]["tags"])
            for language, code in enumerate(languages):
                for anchored in (False, True) if code in known else ():
                    new[View(language, anchored).tag] = old[View(known.index(code), anchored).tag]
            params[name]["tags"] = jax.device_put(new, placement.replicated)
        return params
