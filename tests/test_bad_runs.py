"""A run that has gone wrong says so, and one that has not shows that it reads its source."""

import logging

import jax
import numpy as np
import pytest
import tiny
from small_runs import records

from bdnmt_jax import Translator
from bdnmt_jax.config import base_config
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.packing import pack, translation_batch
from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.task import Task
from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.evaluation.collapse import foreign_share
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.training.loss import summed_loss
from bdnmt_jax.training.steps import Steps
from bdnmt_jax.training.validation import Validation


def test_a_trained_model_hardly_copies(trained):
    assets = ModelFolder.open(trained[0]).assets
    for source, comparison in enumerate(trained[1]):
        counts = assets.counts(source), assets.counts(1 - source)
        assert foreign_share(comparison.texts["model"], *counts) < 0.05


def test_shuffling_the_sources_raises_the_loss(trained, sample):
    folder = ModelFolder.open(trained[0])
    model, params = Transformer(folder.card.architecture), folder.params(Placement())
    source, target = (
        folder.assets.tokenizer.encode(list(read_lines(sample / f"valid.{code}"))[:50])
        for code in ("en", "fr")
    )
    source = folder.assets.anchors(0).anchor(source)
    losses = []
    for order in np.arange(50), np.roll(np.arange(50), 1):
        examples = Examples.pairs(source.take(order), anchored(0), target, plain(1))
        sides, weights = pack(examples, 48, 32, np.random.default_rng(0))
        batch = translation_batch(*sides, weights)
        losses.append(jax.jit(summed_loss, static_argnums=0)(model, params, batch)[0])
    assert losses[1] > 1.5 * losses[0]


def test_a_run_records_its_baselines_and_a_loss_for_each_language(trained):
    names = {name for record in records(trained[0]) for name in record}
    assert {"train/en/loss", "train/fr/loss"} <= names
    assert {"valid/en-fr/chrf_copy", "valid/en-fr/chrf_word_by_word"} <= names


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        (lambda line: line, "copy their source"),
        (lambda line: "The end.", "the same for different sources"),
        (lambda line: "", "100% of the translations are empty"),
    ],
    ids=["copying", "constant", "empty"],
)
def test_validation_scores_a_collapse_low_and_names_it(trained, task, fault, warning, caplog):
    caplog.set_level(logging.INFO, "bdnmt_jax")
    translator = Translator.load(trained[0])
    translator.translate = lambda lines, *_, **__: [fault(line) for line in lines]
    prepared = Prepared(translator.assets, {})
    validation = Validation(base_config().evaluation, Task.open(task), prepared)
    score, _ = validation.translation(translator)
    assert 0 <= score < max(record.get("valid/score", 0) for record in records(trained[0])) / 2
    assert warning in caplog.text
    assert "The model is worse than gloss" in caplog.text


def test_new_weights_directions_and_rates_compile_nothing():
    model, params = tiny.model_and_params(layers=1)
    steps = Steps(model, Placement(), base_config())
    state, batch = steps.start(params), tiny.batch(tiny.sentences(9, 1), tiny.sentences(9, 2))
    backwards = batch._replace(source=batch.target, target=batch.source)
    for seed, each in enumerate([batch, backwards, batch._replace(weights=batch.weights / 2)]):
        state, _, _ = steps.update(state, tiny.stacked(each), 1e-3 / (seed + 1), seed)
    assert steps.compiled._cache_size() == 1
