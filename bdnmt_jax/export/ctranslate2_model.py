"""Writes a CTranslate2 model for each direction, beside the text assets that go in front of it."""

from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.ctranslate2_decoder import model_path
from bdnmt_jax.decoding.model_folder import ModelCard, ModelFolder
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.run_folder import replacing
from bdnmt_jax.text.subwords import END, UNKNOWN


def write(folder: Path, card: ModelCard, assets: Assets, params: Params, int8: bool) -> None:
    with replacing(folder) as draft:
        ModelFolder.write_description(draft, card, assets)
        for direction in card.directions:
            spec = _spec(card.architecture, params, direction, assets.tokenizer.pieces)
            spec.validate()
            spec.optimize("int8" if int8 else None)
            model = model_path(draft, card, direction)
            model.mkdir(parents=True)
            spec.save(str(model))


def _spec(
    architecture: Architecture, params: Params, direction: Direction, pieces: list[str]
) -> TransformerSpec:
    prenorm = architecture.prenorm
    spec = TransformerSpec.from_config(
        (architecture.encoder_layers, architecture.decoder_layers),
        architecture.heads,
        pre_norm=prenorm,
        activation=Activation.RELU if prenorm else Activation.GELU,
        layernorm_embedding=not prenorm,
    )
    source, target = params["embedding"], params["embedding" if prenorm else "decoder_embedding"]
    _set_stack(spec.encoder, params["encoder"], architecture)
    _set_stack(spec.decoder, params["decoder"], architecture)
    # Copies, because CTranslate2 quantises in place.
    spec.encoder.embeddings[0].weight = np.array(source["tokens"])
    spec.decoder.embeddings.weight = np.array(target["tokens"])
    spec.decoder.projection.weight = np.array(target["tokens"])
    if "bias" in target:
        spec.decoder.projection.bias = np.array(target["bias"])
    for stack, embedding, view in zip(
        (spec.encoder, spec.decoder), (source, target), direction, strict=True
    ):
        # CTranslate2's decoder has no language embedding, so the position table carries it.
        positions = np.asarray(embedding["positions"]) + np.asarray(embedding["tags"])[view.tag]
        stack.position_encodings.encodings = positions * (architecture.width**0.5 if prenorm else 1)
        stack.scale_embeddings = prenorm

    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    config = spec.config
    config.layer_norm_epsilon = architecture.norm_epsilon
    config.unk_token = pieces[UNKNOWN]
    config.bos_token = config.eos_token = config.decoder_start_token = pieces[END]
    config.add_source_eos = True
    return spec


def _set_stack(spec: Any, params: Params, architecture: Architecture) -> None:
    _set_norm(spec.layer_norm if architecture.prenorm else spec.layernorm_embedding, params["norm"])
    for index, layer in enumerate(spec.layer):
        block = params[f"blocks_{index}"]
        _set_attention(layer.self_attention, block, "attention", ["query key value", "output"])
        if "cross_attention" in block:
            _set_attention(
                layer.attention, block, "cross_attention", ["query", "key value", "output"]
            )
        _set_norm(layer.ffn.layer_norm, block["feed_forward_norm"])
        _set_linear(layer.ffn.linear_0, [block["expand"]])
        _set_linear(layer.ffn.linear_1, [block["contract"]])


def _set_attention(spec: Any, block: Params, name: str, fused: list[str]) -> None:
    """`fused` names the projections that make up each of CTranslate2's linear layers."""
    _set_norm(spec.layer_norm, block[f"{name}_norm"])
    for linear, parts in zip(spec.linear, fused, strict=True):
        _set_linear(linear, [block[name][part] for part in parts.split()])


def _set_linear(spec: Any, parts: list[Params]) -> None:
    spec.weight = np.concatenate([np.asarray(part["kernel"]).T for part in parts])
    if "bias" in parts[0]:
        spec.bias = np.concatenate([part["bias"] for part in parts])


def _set_norm(spec: Any, params: Params) -> None:
    spec.gamma, spec.beta = np.array(params["scale"]), np.array(params["bias"])
