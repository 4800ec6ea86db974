"""Weights that a stage starts from, other than those of the stage before."""

import dataclasses
from pathlib import Path
from typing import Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from bdnmt_jax.bucket import in_bucket
from bdnmt_jax.config import MAX_LENGTH
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import View
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.pretrained import Pretrained
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.text.subwords import END, Tokenizer
from bdnmt_jax.training.checkpoints import Checkpoints


def copy_encoder(params: Params) -> Params:
    """Starts the decoder as a copy of the encoder. Cross-attention keeps its random weights."""
    params = {**params, "decoder": _fill(params["decoder"], params["encoder"])}
    if "decoder_embedding" in params:
        params["decoder_embedding"] = params["embedding"]
    return dict(jax.tree.map(jnp.copy, params))  # A step cannot donate one buffer twice.


class Origin(Protocol):
    """What a run's first stage starts from. `assets` are those of the new run."""

    @property
    def tokenizer(self) -> Tokenizer | None:
        """None if the new run makes its own."""

    @property
    def decoder_trained(self) -> bool: ...

    def architecture(self, settings: ConfigDict, assets: Assets) -> Architecture: ...

    def params(self, assets: Assets, fresh: Params, placement: Placement) -> Params: ...


def open_origin(config: ConfigDict) -> Origin:
    if config.pretrained:
        return PretrainedOrigin(Pretrained.open(config.pretrained))
    return RunOrigin.open(config.init_from)


@dataclasses.dataclass(frozen=True)
class RunOrigin:
    """The run or model that `init_from` names."""

    model: ModelFolder
    checkpoints: Checkpoints | None  # Of the stage that was named, if one was.
    decoder_trained: bool

    @classmethod
    def open(cls, name: str) -> Self:
        whole = in_bucket(name) or Path(name).exists()
        path, _, stage = (name, "", "") if whole else name.rpartition(":")
        if not path:
            raise UserError(
                f"init_from: {name} does not exist. Name a run, or RUN:STAGE. "
                "A Hugging Face model goes in --config.pretrained."
            )
        model = ModelFolder.open(Path(path))
        model.require_weights()
        if not stage:
            return cls(model, None, bool(model.card.directions))
        run = RunFolder(Path(path))
        checkpoints = Checkpoints(run.checkpoints / stage)
        if (progress := checkpoints.progress()) is None:
            stages = ", ".join(folder.name for folder in run.checkpoints.glob("*")) or "none"
            raise UserError(f"init_from: {path} has no stage {stage!r}. Its stages: {stages}.")
        return cls(model, checkpoints, progress.decoder_trained)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.model.assets.tokenizer

    def architecture(self, settings: ConfigDict, assets: Assets) -> Architecture:
        """The origin's, with these languages. A config may repeat its sizes but not change them."""
        architecture = self.model.card.architecture
        keys = ["width", "heads", "encoder_layers", "decoder_layers"]
        keys += ["layout"] * (settings.layout != "prenorm")  # The default asks for nothing.
        _check_same(settings, keys, architecture, self.model.path)
        return dataclasses.replace(architecture, tags=2 * len(assets.languages))

    def params(self, assets: Assets, fresh: Params, placement: Placement) -> Params:
        """Matches languages by name. One that the origin lacks keeps its row from `fresh`."""
        if self.checkpoints and (progress := self.checkpoints.progress()):
            params = self.checkpoints.params(progress.kept_round, placement)
        else:
            params = self.model.params(placement)
        known = self.model.card.languages
        for name in params.keys() & {"embedding", "decoder_embedding"}:
            old, new = np.asarray(params[name]["tags"]), np.array(fresh[name]["tags"])
            for language, code in enumerate(assets.languages):
                for anchored in (False, True) if code in known else ():
                    new[View(language, anchored).tag] = old[View(known.index(code), anchored).tag]
            params[name]["tags"] = jax.device_put(new, placement.replicated)
        return params


@dataclasses.dataclass(frozen=True)
class PretrainedOrigin:
    """The encoder that `pretrained` names, as the start of both stacks."""

    model: Pretrained
    tokenizer: None = None
    decoder_trained: bool = False

    def architecture(self, settings: ConfigDict, assets: Assets) -> Architecture:
        """The model's, with the trimmed vocabulary. A config may keep only its first layers."""
        _check_same(settings, ["width", "heads"], self.model.architecture, self.model.name)
        layers = {k: settings[k] or self.model.layers for k in ("encoder_layers", "decoder_layers")}
        for key, count in layers.items():
            if count > self.model.layers:
                raise UserError(
                    f"model.{key} is {count}, but {self.model.name} has only {self.model.layers}."
                )
        return dataclasses.replace(
            self.model.architecture,
            vocabulary_size=assets.tokenizer.size,
            tags=2 * len(assets.languages),
            max_positions=MAX_LENGTH,
            encoder_layers=layers["encoder_layers"],
            decoder_layers=layers["decoder_layers"],
        )

    def params(self, assets: Assets, fresh: Params, placement: Placement) -> Params:
        """Cross-attention, and an output layer that the model lacks, keep their `fresh` weights."""
        _, source = self.model.encoder(assets.languages)
        embedding = self._embedding(source["embedding"], assets.tokenizer)
        params = {name: fresh[name] | embedding for name in ("embedding", "decoder_embedding")}
        params |= {name: _fill(fresh[name], source["encoder"]) for name in ("encoder", "decoder")}
        if jax.tree.map(np.shape, params) != jax.tree.map(np.shape, fresh):
            raise UserError(
                f"{self.model.name}: the weights lack the sizes that config.json gives."
            )
        return dict(jax.device_put(jax.tree.map(np.array, params), placement.replicated))

    def _embedding(self, source: Params, tokenizer: Tokenizer) -> Params:
        rows = self.model.vocabulary.rows(tokenizer)
        known, new = rows[rows >= 0], rows < 0
        tokens, bias, positions = source["tokens"][rows], source["bias"][rows], source["positions"]
        # Slots, bytes and new characters start as typical pieces, each unlike the others.
        typical = source["tokens"][known].mean(axis=0), source["tokens"][known].std(axis=0)
        tokens[new] = np.random.default_rng(0).normal(*typical, tokens[new].shape)
        bias[new] = source["bias"][known].mean()
        if self.model.architecture.layout == "xlm-r":
            # XLM-R needs a `<s>`, and takes whatever is at position 0 for it, even a word. Our
            # sentences have only an end mark, so that is made to look as if it stood there, and
            # the words start at position 1 as they did in pretraining.
            tokens[END] += positions[0] - positions[1:64].mean(axis=0)
            positions = positions[1:]
        positions = positions.take(np.arange(MAX_LENGTH), axis=0, mode="clip")
        return source | {"tokens": tokens, "bias": bias, "positions": positions}


def _fill(stack: Params, encoder: Params) -> Params:
    """A stack with the encoder's weights wherever it has a part of the same name."""
    return {name: {**weights, **encoder.get(name, {})} for name, weights in stack.items()}


def _check_same(
    settings: ConfigDict, keys: list[str], architecture: Architecture, origin: str | Path
) -> None:
    for key in keys:
        if settings[key] and settings[key] != getattr(architecture, key):
            raise UserError(
                f"model.{key} is {settings[key]}, but {origin} has "
                f"{getattr(architecture, key)}. Set it to the same."
            )
