"""The text, the model and the settings that every system is given."""

import copy
import dataclasses
import functools
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.preparation import Prepared, prepare
from bdnmt_jax.data.task import Task
from bdnmt_jax.data.views import Direction, anchored, plain
from bdnmt_jax.decoding.model_folder import ModelCard, ModelFolder
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.transformer import Params, Transformer
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END
from bdnmt_jax.training.defaults import make_plan
from bdnmt_jax.training.objectives import MLM, MT, AnchoredTraining, DictionaryBackTranslation

DIRECTION = Direction(anchored(0), plain(1))


@dataclasses.dataclass(frozen=True)
class Sizes:
    width: int = 256  # As in the thesis.
    layers: int = 6
    batch_tokens: int = 1152  # About 64 captions, the thesis's batch.
    updates: int = 24  # In a turn, which is a round of the default size.
    turns: int = 3
    hypotheses: int = 4000  # Lines to translate, times the beam.
    pipeline_tokens: int = 16_384  # A batch that an accelerator would ask for.
    prepared_lines: int = 1_000_000


SMOKE = Sizes(32, 1, 192, 2, 1, 32, 512, 2000)


@dataclasses.dataclass
class Workload:
    task: Task
    sizes: Sizes
    scratch: Path
    trained: Path | None = None  # A model to translate with, in place of the untrained one.

    @functools.cached_property
    def config(self) -> ConfigDict:
        """The thesis's model and optimiser, with a stage for each kind of training."""
        config, sizes = base_config(), self.sizes
        config.model.update(layout="xlm", width=sizes.width, heads=8, attention_dropout=0.1)
        config.model.update(encoder_layers=sizes.layers, decoder_layers=sizes.layers)
        config.optimizer.update(name="adamw", clip_norm=5.0, label_smoothing=0.0)
        config.batch.update(tokens=sizes.batch_tokens, round_updates=sizes.updates)
        config.tokenizer.size, config.lexicon.slots = 5000, "none"
        parallel = self.task.has_parallel("train", *self.task.languages[:2])
        objectives = {
            "mt": (MT if parallel else DictionaryBackTranslation)(plain(0), plain(1)),
            "mlm": MLM(anchored(0)),
            "at": AnchoredTraining(*DIRECTION),
        }
        config.stages = tuple(
            stage(name, [objective], passes=1, learning_rate=1e-4)
            for name, objective in objectives.items()
        )
        return config

    def stage(self, name: str) -> ConfigDict:
        return next(stage for stage in self.config.stages if stage.name == name)

    def with_batch(self, tokens: int) -> ConfigDict:
        config = copy.deepcopy(self.config)
        config.batch.tokens = tokens
        return config

    @functools.cached_property
    def prepared(self) -> Prepared:
        corpora = [stage.objectives[0].text for stage in self.config.stages]
        return prepare(self.config, self.task, corpora, self.scratch / "data")

    @property
    def source_text(self) -> Ragged:
        return self.prepared.stores[self.stage("mlm").objectives[0].text][0]

    @functools.cached_property
    def untrained(self) -> ModelFolder:
        """A model whose translations are about as long as their sources, as real ones are."""
        plan = make_plan(self.config, self.prepared, None)
        params = keeping_length(plan.architecture)
        languages = self.task.languages
        card = ModelCard(plan.architecture, languages, (DIRECTION,), plan.longest, "none", 2)
        folder = self.scratch / f"model-{self.sizes.width}"
        ModelFolder.write(folder, card, self.prepared.assets, params)
        return ModelFolder.open(folder)

    @property
    def translation_model(self) -> ModelFolder:
        return ModelFolder.open(self.trained) if self.trained else self.untrained


def keeping_length(architecture: Architecture) -> Params:
    """Random weights, but for a clock that ends a translation when it is as long as its source.

    Two channels count positions. Cross-attention takes away twice the source's mean count, and
    the end mark wins once the difference is positive. Other branches add zeros, at full cost.
    """
    params = jax.tree.map(np.array, jax.jit(Transformer(architecture).initial_params)(0))
    for path, weights in jax.tree.leaves_with_path(params):
        if path[-2].key in ("output", "contract"):
            weights[...] = 0
    tick, target = np.array([1e-3, -1e-3]), params["decoder_embedding"]
    for embedding in params["embedding"], target:
        embedding["tokens"][:, :2] = embedding["tags"][:, :2] = 0
        embedding["positions"][:, :2] = np.arange(architecture.max_positions)[:, None] * tick
    target["tokens"][END, :2] = 1 / tick
    target["positions"][0, :2] = -1 / tick  # The decoder also starts from an end mark.
    target["bias"][END] = 2.5 * architecture.width**0.5  # Makes up for the likeliest word's lead.
    attention = params["decoder"]["blocks_0"]["cross_attention"]
    attention["query"]["kernel"][...] = 0
    attention["value"]["kernel"][...] = np.eye(architecture.width)
    attention["output"]["kernel"][:2, :2] = -2 * np.eye(2)
    return dict(params)
