import os
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tiny

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.batches import MaskedBatch
from bdnmt_jax.model.dropout import Dropout
from bdnmt_jax.model.normalising import layer_norm, log_sum_exp, softmax
from bdnmt_jax.model.products import product
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.training.loss import summed_loss
from bdnmt_jax.training.optimizer import learning_rate, make_optimizer
from bdnmt_jax.training.steps import Steps
from bdnmt_jax.training.warm_start import copy_encoder

SOURCE, TARGET = tiny.sentences(20, seed=1), tiny.sentences(20, seed=2)
compiled_loss = jax.jit(summed_loss, static_argnums=0)


def loss(*arguments, **options):
    return jax.device_get(compiled_loss(*arguments, **options))


def assert_close(first, second, tolerance=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance), first, second)


def make_steps(dropout=0.0, devices=None):
    model, params = tiny.model_and_params(layers=1)
    config = base_config()
    config.model.update(dropout=dropout, attention_dropout=dropout)
    return Steps(model, Placement(devices), config), params


def train(steps, params, batches, updates=1):
    state = steps.start(jax.device_put(params, steps.placement.replicated))
    for seed in range(updates):
        state, tally, finite = steps.update(state, batches, 1e-3, seed)
    return jax.device_get((state, tally, finite))


@pytest.fixture(scope="module")
def steps_and_params():
    return make_steps()


@pytest.mark.parametrize("layout", tiny.LAYOUTS)
def test_packed_loss_equals_unpacked(layout):
    model, params = tiny.model_and_params(layout)
    alone = [tiny.batch(SOURCE.take(i), TARGET.take(i), 8, 1) for i in np.arange(20)[:, None]]
    packed, tally = loss(model, params, tiny.batch(SOURCE, TARGET))
    assert packed == pytest.approx(sum(loss(model, params, one)[0] for one in alone), rel=1e-5)
    assert tally.tokens.tolist() == [0, 0, len(TARGET.values) + 20, 0]


def test_the_loss_equals_optax_smoothed_cross_entropy():
    model, params = tiny.model_and_params()
    batch = tiny.batch(SOURCE, TARGET)
    logits = jax.jit(model.apply)({"params": params}, batch)
    labels = optax.smooth_labels(jax.nn.one_hot(batch.labels, 20), 0.1)
    expected = float((optax.softmax_cross_entropy(logits, labels) * batch.weights).sum())
    assert loss(model, params, batch, label_smoothing=0.1)[0] == pytest.approx(expected, rel=1e-5)


def test_accumulating_equals_one_large_batch(steps_and_params):
    batch = tiny.batch(SOURCE, TARGET)
    whole = train(*steps_and_params, tiny.stacked(batch))
    assert_close(train(*steps_and_params, tiny.stacked(batch, 4)), whole, 1e-4)


def test_cores_with_rows_of_their_own_make_the_same_update(monkeypatch):
    batches = tiny.stacked(tiny.batch(SOURCE, TARGET, rows=14), 2)  # Rows that need padding.
    steps, params = make_steps(0.1)
    whole = train(steps, params, batches, 2)
    monkeypatch.setattr("bdnmt_jax.training.steps.cores", lambda: 3)
    monkeypatch.setattr("bdnmt_jax.training.steps._CORE_TOKENS", 1)
    monkeypatch.delattr(steps, "compiled")
    assert_close(train(steps, params, batches, 2), whole, 1e-4)


def test_a_non_finite_update_changes_no_weight_and_spoils_no_later_one(steps_and_params):
    steps, params = steps_and_params
    batch = tiny.batch(SOURCE, TARGET)
    broken = batch._replace(weights=batch.weights * np.float32("nan"))
    state, _, finite = train(steps, params, tiny.stacked(broken))
    assert not finite
    assert_close(state.params, params, 0)
    state, _, finite = steps.update(jax.device_put(state), tiny.stacked(batch), 1e-3, 0)
    assert finite and all(np.isfinite(x).all() for x in jax.tree.leaves(state))


@pytest.mark.parametrize("size", [0.01, 10.0])
def test_clipping_and_adamw_equal_those_of_optax(size):
    settings = base_config().optimizer
    settings.name = "adamw"
    ours = make_optimizer(settings, Placement(), jnp.float32)
    adamw = optax.adamw(1.0, b2=settings.beta2, weight_decay=settings.weight_decay)
    theirs = optax.chain(optax.clip_by_global_norm(settings.clip_norm), adamw)
    first, second = np.random.default_rng(0).normal(size=(2, 9)).astype(np.float32)

    def second_update(optimizer):
        state = optimizer.update(size * first, optimizer.init(first), first)[1]
        return optimizer.update(0.1 * second, state, first)[0]

    assert_close(second_update(ours), second_update(theirs))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shapes", [[(3, 5, 7), (7, 7)], [(2, 3, 1, 16), (2, 3, 16, 16)]])
def test_a_bfloat16_product_has_the_gradients_of_a_plain_one(shapes, transposed):
    rng = np.random.default_rng(0)
    # Small whole numbers, which bfloat16 holds exactly.
    a, b, gradient = (rng.integers(-9, 9, s).astype(np.float32) for s in (*shapes, shapes[0]))

    def results(multiply):
        result, backward = jax.vjp(multiply, a, b)
        return result, backward(gradient)

    ours = jax.jit(lambda: results(lambda a, b: product(a, b, jnp.bfloat16, transposed=transposed)))
    assert_close(ours(), results(lambda a, b: a @ (b.mT if transposed else b)), 0)


@pytest.mark.parametrize("accelerator", [False, True])
def test_normalising_has_the_values_and_gradients_of_the_library(accelerator, monkeypatch):
    monkeypatch.setattr("bdnmt_jax.model.normalising.on_accelerator", lambda: accelerator)
    rng = np.random.default_rng(0)
    x, scale, bias, weights = (rng.normal(1, 2, s) for s in [(3, 4, 8), 8, 8, (3, 4, 8)])

    def ours(x, scale, bias):
        y = layer_norm(x, scale, bias, 0.1)
        return softmax(y) + log_sum_exp(y + 200)[..., None] / 50

    def theirs(x, scale, bias):
        y = nn.LayerNorm(0.1).apply({"params": {"scale": scale, "bias": bias}}, x)
        return nn.softmax(y) + nn.logsumexp(y + 200, axis=-1, keepdims=True) / 50

    def results(function):
        result, backward = jax.vjp(function, x, scale, bias)
        return result, backward(weights)

    assert_close(*jax.jit(lambda: (results(ours), results(theirs)))(), 1e-4)


def test_the_masked_lm_leaves_the_decoder_alone(steps_and_params):
    steps, params = steps_and_params
    batch = tiny.batch(SOURCE, TARGET)
    columns = np.zeros_like(batch.labels) + np.arange(batch.labels.shape[1], dtype=np.int32)
    masked = MaskedBatch(batch.source, columns, batch.labels, batch.weights)
    before = train(steps, params, tiny.stacked(batch))[0]
    after = steps.update(jax.device_put(before), tiny.stacked(masked), 1e-3, 0)[0]
    same = jax.tree.map(np.array_equal, before.params, after.params)
    assert jax.tree.all(same["decoder"])
    assert not any(jax.tree.leaves(same["encoder"]))


@pytest.mark.parametrize(("layout", "accelerator"), [("prenorm", False), ("xlm", True)])
def test_bfloat16_is_finite_on_padding_and_close_to_float32(layout, accelerator, monkeypatch):
    monkeypatch.setattr("bdnmt_jax.model.products.on_accelerator", lambda: accelerator)
    model, params = tiny.model_and_params(layout, layers=1)
    half = model.clone(dtype=jnp.bfloat16)
    batch = tiny.batch(SOURCE, TARGET, rows=16)
    assert not batch.source.segments.any(axis=1).all()
    assert loss(half, params, batch)[0] == pytest.approx(loss(model, params, batch)[0], rel=0.02)
    nothing = MaskedBatch(batch.source, *np.zeros((2, 16, 3), np.int32), np.zeros((16, 3)))
    grads = jax.jit(jax.grad(lambda p: summed_loss(half, p, nothing)[0]))(params)
    assert all(x.dtype == jnp.float32 and not x.any() for x in jax.tree.leaves(grads))


def compare_devices():
    """Run by the next test, in a process with eight devices."""
    batches = tiny.stacked(tiny.batch(SOURCE, TARGET, rows=12))  # Rows that need padding.
    one, eight = (train(*make_steps(0.1, jax.devices()[:n]), batches, 3) for n in (1, 8))
    assert jax.device_count() == 8
    assert_close(one, eight, 1e-3)
    assert_close(one[0].params, eight[0].params, 2e-5)


def test_eight_devices_equal_one():
    command = [sys.executable, "-c", "import test_steps; test_steps.compare_devices()"]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "8"}
    result = subprocess.run(
        command, cwd=Path(__file__).parent, env=environment, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()


def test_muon_equals_that_of_optax():
    rng = np.random.default_rng(0)
    shapes = {"a": (8, 24), "b": (24, 8), "c": (8, 8)}
    grads = {k: {"kernel": rng.normal(0, 0.01, s).astype(np.float32)} for k, s in shapes.items()}
    settings = base_config().optimizer
    ours = make_optimizer(settings, Placement(), jnp.float32)
    theirs = optax.contrib.muon(1.0, weight_decay=settings.weight_decay, consistent_rms=0.2)
    updates = [jax.jit(tx.update)(grads, tx.init(grads), grads)[0] for tx in (ours, theirs)]
    assert_close(*updates, 1e-4)


def test_dropout_keeps_the_mean_and_masks_are_independent():
    ones = jnp.ones((400, 256))
    blocks = [Dropout(0, 0.25), Dropout(1, 0.25), *map(Dropout(0, 0.25).within, "ab")]
    masks = [block.activations(ones, [site]) for block in blocks for site in "ab"]
    masks = np.array([*masks, jnp.roll(masks[0], 1, 0), jnp.roll(masks[0], 1, 1)]).reshape(10, -1)
    np.testing.assert_allclose(masks.mean(axis=1), 1, atol=0.01)
    np.testing.assert_allclose(np.corrcoef(masks), np.eye(10), atol=0.015)


def test_learning_rate_schedules():
    linear = stage("a", [], passes=1, learning_rate=2.0, warmup=4)
    assert [learning_rate(linear, *at) for at in [(0, 0), (3, 0), (9, 0.75)]] == [0.5, 2.0, 0.5]
    linear.decay = "inverse_sqrt"
    assert [learning_rate(linear, update, 0.5) for update in (1, 3, 15)] == [1.0, 2.0, 1.0]


def test_an_encoder_starts_both_stacks():
    _, params = tiny.model_and_params("xlm")
    copied = copy_encoder(params)
    assert_close(copied["decoder_embedding"], params["embedding"], 0)
    for name, weights in copied["decoder"]["blocks_1"].items():
        stack = "decoder" if name.startswith("cross") else "encoder"
        assert_close(weights, params[stack]["blocks_1"][name], 0)
