"""Reads Hugging Face's XLM-R and XLM as encoders of our own Transformer."""

import dataclasses
import functools
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
from flax import traverse_util

from bdnmt_jax.data.views import View
from bdnmt_jax.errors import UserError
from bdnmt_jax.extras import import_extra
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.text import hub
from bdnmt_jax.text.vocabularies import Vocabulary, open_vocabulary

# Our name for each part of block {}, then XLM's, then XLM-R's under `encoder.layer.{}.`
_BLOCK = (
    ("attention/query", "attentions.{}.q_lin", "attention.self.query"),
    ("attention/key", "attentions.{}.k_lin", "attention.self.key"),
    ("attention/value", "attentions.{}.v_lin", "attention.self.value"),
    ("attention/output", "attentions.{}.out_lin", "attention.output.dense"),
    ("attention_norm", "layer_norm1.{}", "attention.output.LayerNorm"),
    ("expand", "ffns.{}.lin1", "intermediate.dense"),
    ("contract", "ffns.{}.lin2", "output.dense"),
    ("feed_forward_norm", "layer_norm2.{}", "output.LayerNorm"),
)
# The one value of each option that our Transformer computes. It is also the default.
_REQUIRED = {
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "gelu_activation": True,
    "causal": False,
    "is_decoder": False,
    "asm": False,
}
_FIRST_POSITION = 2  # XLM-R counts positions from after its padding id.


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A model by its Hugging Face name or folder. Each file is fetched when it is first needed."""

    name: str
    architecture: Architecture  # With every layer and the whole vocabulary.
    language_rows: Mapping[str, int]  # Empty if it has no language embedding.

    @classmethod
    def open(cls, name: str) -> Self:
        path = hub.find(name, "config.json")
        config = hub.read_json(path)
        if (kind := config.get("model_type")) not in ("xlm", "xlm-roberta"):
            raise UserError(f"{name} is a model of type {kind!r}. Name an XLM-R or XLM model.")
        for key, value in _REQUIRED.items():
            if config.get(key, value) != value:
                raise UserError(f"{path}: {key} is {config[key]!r}. Only {value!r} is supported.")
        try:
            if kind == "xlm-roberta":
                return cls(name, _xlm_r_architecture(config), {})
            tagged = config.get("use_lang_emb", True) and config.get("n_langs", 1) > 1
            rows = dict(config.get("lang2id") or {}) if tagged else {}
            return cls(name, _xlm_architecture(config), rows)
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            raise hub.damaged(path) from None

    @property
    def layers(self) -> int:
        return self.architecture.encoder_layers

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        vocabulary = open_vocabulary(self.name)
        if max(*vocabulary.markers, *vocabulary.ids.values()) >= self.architecture.vocabulary_size:
            raise UserError(f"{self.name}: the tokenizer has more pieces than the model has rows.")
        return vocabulary

    def encoder(self, languages: Sequence[str], layers: int = 0) -> tuple[Architecture, Params]:
        """The embedding and the first `layers` blocks, or all. Tags are those of `data.views`."""
        if not 0 <= layers <= self.layers:
            raise UserError(f"{self.name} has {self.layers} layers, so it has no layer {layers}.")
        architecture = dataclasses.replace(
            self.architecture, tags=2 * len(languages), encoder_layers=layers or self.layers
        )
        weights = _Weights(hub.find(self.name, "model.safetensors", "pytorch_model.bin"))
        xlm = architecture.layout == "xlm"
        embedding = (_xlm_embedding if xlm else _xlm_r_embedding)(weights, architecture)
        embedding["tags"] = np.zeros((architecture.tags, architecture.width), np.float32)
        for tag in range(architecture.tags):
            if (row := self.language_rows.get(languages[View.from_tag(tag).language])) is not None:
                embedding["tags"][tag] = weights.read("lang_embeddings.weight")[row]

        parts = {"norm": "layer_norm_emb" if xlm else "embeddings.LayerNorm"}
        for layer in range(architecture.encoder_layers):
            for ours, in_xlm, in_xlm_r in _BLOCK:
                theirs = in_xlm.format(layer) if xlm else f"encoder.layer.{layer}.{in_xlm_r}"
                parts[f"blocks_{layer}/{ours}"] = theirs
        encoder = {ours: weights.part(theirs) for ours, theirs in parts.items()}
        shapes = embedding["tokens"].shape, embedding["positions"].shape
        rows = architecture.vocabulary_size, architecture.max_positions
        if shapes != tuple((count, architecture.width) for count in rows):
            raise UserError(f"{weights.path} does not have the sizes that config.json gives.")
        params = {"embedding": embedding, "encoder": traverse_util.unflatten_dict(encoder, "/")}
        return architecture, params


class _Weights:
    """A checkpoint's tensors, named as in the bare model whatever head it was saved with."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.suffix == ".bin":
            tensors = _unpickle(path)
            names, self._tensor = list(tensors), tensors.__getitem__
        else:
            try:
                file = safetensors.safe_open(path, "numpy")
            except safetensors.SafetensorError:
                raise hub.damaged(path) from None
            names, self._tensor = file.keys(), file.get_tensor
        self._names = {n.removeprefix("roberta.").removeprefix("transformer."): n for n in names}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def read(self, *names: str) -> np.ndarray:
        """Of tied tensors, a file holds only one, so a tensor may have several names."""
        if not (found := [self._names[name] for name in names if name in self]):
            raise UserError(f"{self.path} has no tensor {names[0]}, which config.json implies.")
        return np.asarray(self._tensor(found[0]), np.float32)

    def output_bias(self, name: str, size: int) -> np.ndarray:
        return self.read(name) if name in self else np.zeros(size, np.float32)

    def part(self, name: str) -> Params:
        """A linear map or a layer norm. PyTorch stores a map as (outputs, inputs)."""
        weight, bias = self.read(f"{name}.weight"), self.read(f"{name}.bias")
        return {"kernel" if weight.ndim == 2 else "scale": weight.T, "bias": bias}


def _unpickle(path: Path) -> dict[str, np.ndarray]:
    torch = import_extra("torch", "pickle")
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        return {name: tensor.detach().float().numpy() for name, tensor in tensors.items()}
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, AttributeError):
        raise UserError(
            f"{path} is damaged, or holds more than tensors. Loading that could run code, so "
            "fetch it again, or have its author save it as model.safetensors."
        ) from None


def _xlm_architecture(config: dict[str, Any]) -> Architecture:
    return Architecture(
        layout="xlm",
        vocabulary_size=int(config.get("vocab_size") or config["n_words"]),
        tags=0,
        width=int(config["emb_dim"]),
        heads=int(config["n_heads"]),
        encoder_layers=int(config["n_layers"]),
        decoder_layers=int(config["n_layers"]),
        max_positions=int(config.get("max_position_embeddings", 512)),
        epsilon=float(config.get("layer_norm_eps", 1e-12)),
    )


def _xlm_r_architecture(config: dict[str, Any]) -> Architecture:
    ratio, remainder = divmod(config["intermediate_size"], config["hidden_size"])
    if remainder:
        raise UserError("config.json: intermediate_size must be a multiple of hidden_size.")
    return Architecture(
        layout="xlm-r",
        vocabulary_size=int(config["vocab_size"]),
        tags=0,
        width=int(config["hidden_size"]),
        heads=int(config["num_attention_heads"]),
        encoder_layers=int(config["num_hidden_layers"]),
        decoder_layers=int(config["num_hidden_layers"]),
        feed_forward_ratio=ratio,
        max_positions=int(config["max_position_embeddings"]) - _FIRST_POSITION,
        epsilon=float(config["layer_norm_eps"]),
    )


def _xlm_embedding(weights: _Weights, architecture: Architecture) -> Params:
    return {
        "tokens": weights.read("embeddings.weight", "pred_layer.proj.weight"),
        "positions": weights.read("position_embeddings.weight"),
        "bias": weights.output_bias("pred_layer.proj.bias", architecture.vocabulary_size),
    }


def _xlm_r_embedding(weights: _Weights, architecture: Architecture) -> Params:
    positions = weights.read("embeddings.position_embeddings.weight")[_FIRST_POSITION:]
    embedding: Params = {
        "tokens": weights.read("embeddings.word_embeddings.weight", "lm_head.decoder.weight"),
        # Every token has the first token type, so its vector can be added once and for all.
        "positions": positions + weights.read("embeddings.token_type_embeddings.weight")[0],
        "bias": weights.output_bias("lm_head.bias", architecture.vocabulary_size),
    }
    if "lm_head.dense.weight" in weights:
        embedding["transform"] = weights.part("lm_head.dense")
        embedding["transform_norm"] = weights.part("lm_head.layer_norm")
    return embedding
