"""Sentence vectors: the mean of an encoder layer's outputs over a sentence's pieces."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bdnmt_jax.data.batches import Ids, Rows
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.packing import pack
from bdnmt_jax.data.views import View, plain
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.mining.vectors import Vectors
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.hardware import inference_dtype, on_accelerator
from bdnmt_jax.model.pretrained import Pretrained
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params, Transformer
from bdnmt_jax.text.hub import is_pretrained
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END

_ROW_LENGTH = 256  # A sentence of more pieces is represented by its first.
_SENTENCES_A_ROW = 64  # In a chunk, so that its last, partly empty batch wastes little.


class _Loaded(NamedTuple):
    architecture: Architecture  # With only the layers that are needed.
    params: Params
    read: Callable[[Sequence[str], int], tuple[Ragged, View]]  # From lines and their language.


class Encoder:
    """A Hugging Face model or one of the user's runs. Its weights are read on first use."""

    def __init__(self, name: str, layer: int, languages: Sequence[str]) -> None:
        self._languages = tuple(languages)
        self._placement = Placement()
        self._rows = self._placement.devices * (128 if on_accelerator() else 4)
        self.chunk = self._rows * _SENTENCES_A_ROW  # The most sentences for one call of `embed`.
        views: list[View] = []
        if is_pretrained(name):
            pretrained = Pretrained.open(name)
            architecture, folder = pretrained.architecture, Path(name)
            self._load = functools.partial(self._load_pretrained, pretrained)
        else:
            model = ModelFolder.open(Path(name))
            architecture, folder = model.card.architecture, model.path
            views = _input_views(model, languages)
            self._load = functools.partial(self._load_run, model, views)
        self.layer = _choose_layer(layer, architecture.encoder_layers, name)
        self.width = architecture.width
        # A run that has trained on is another encoder under the same name.
        changed = max((path.stat().st_mtime_ns for path in folder.glob("*")), default=0)
        self.identity = [name, self.layer, changed, views]

    def embed(self, lines: Sequence[str], language: int) -> Vectors:
        architecture, params, read = self._loaded
        length = min(_ROW_LENGTH, architecture.max_positions)
        ids, view = read(lines, language)
        ids = ids.truncated(np.full(len(ids), length))
        columns = ids.values, ids.positions, np.full_like(ids.values, view.tag)
        # Packing hands each example's weight to its tokens, which here tells whose they are.
        numbers = np.arange(1, len(ids) + 1, dtype=np.float32)
        examples = Examples((ids.with_values(np.stack(columns, axis=1)),), numbers)
        (rows,), owners = pack(examples, length, 1, np.random.default_rng(0))
        padding = (0, -len(owners) % self._rows), (0, 0)
        arrays = [np.pad(x, padding) for x in (*rows, owners.astype(np.int32))]
        model = Transformer(architecture, inference_dtype())
        sums = jnp.zeros(())
        for start in range(0, len(owners), self._rows):
            batch = self._placement.put_rows([x[start : start + self._rows] for x in arrays])
            sums += _sum_outputs(model, params, Rows(*batch[:-1]), batch[-1], self.chunk)
        return np.asarray(sums)[: len(ids)] / ids.lengths[:, None]

    @functools.cached_property
    def _loaded(self) -> _Loaded:
        architecture, params, read = self._load()
        return _Loaded(architecture, jax.device_put(params, self._placement.replicated), read)

    def _load_pretrained(self, model: Pretrained) -> _Loaded:
        def read(lines: Sequence[str], language: int) -> tuple[Ragged, View]:
            return model.vocabulary.encode(lines, self._languages[language]), plain(language)

        return _Loaded(*model.encoder(languages=self._languages, layers=self.layer), read)

    def _load_run(self, model: ModelFolder, views: Sequence[View]) -> _Loaded:
        def read(lines: Sequence[str], language: int) -> tuple[Ragged, View]:
            view = views[language]
            split = model.assets.segmenter(view.language).split
            ids = model.assets.tokenizer_for(view.language).encode([split(line) for line in lines])
            if view.anchored:
                ids = model.assets.anchors(view.language).anchor(ids, None)
            return ids.append(END), view

        architecture = dataclasses.replace(model.card.architecture, encoder_layers=self.layer)
        return _Loaded(architecture, model.params(self._placement), read)


@functools.partial(jax.jit, static_argnames=("model", "count"))
def _sum_outputs(
    model: Transformer, params: Params, rows: Rows, owners: Ids, count: int
) -> Float[Array, "count width"]:
    """The sum over each sentence. Owners count from 1, and padding, with 0, is left out."""
    hidden = jnp.asarray(model.apply({"params": params}, rows, method="encode"), "float32")
    return jax.ops.segment_sum(hidden.reshape(owners.size, -1), owners.ravel() - 1, count)


def _choose_layer(layer: int, layers: int, name: str) -> int:
    """By default the fifth from last, as in the paper, but at least two thirds of the way up."""
    if layer > layers:
        raise UserError(f"{name} has {layers} layers. Choose a layer from 1 to {layers}.")
    return layer or max(layers - 4, math.ceil(2 * layers / 3))


def _input_views(model: ModelFolder, codes: Sequence[str]) -> list[View]:
    """Anchoring one side brings it near the other. Anchoring both would only swap the two."""
    first, second = (_input_view(model, code) for code in codes)
    return [first, plain(second.language) if first.anchored else second]


def _input_view(model: ModelFolder, code: str) -> View:
    """A language as the model learnt to read it."""
    if code not in (languages := model.card.languages):
        raise UserError(f"{model.path} knows {', '.join(languages)}, not {code}. Name another.")
    language = languages.index(code)
    views = (source for source, _ in model.card.directions if source.language == language)
    return next(views, plain(language))
