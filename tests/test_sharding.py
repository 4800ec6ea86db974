"""Split weights and rematerialisation, on simulated devices and on an abstract TPU pod."""

import functools
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import tiny
from jax.sharding import AbstractMesh, AxisType

from bdnmt_jax.config import check
from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.batches import Rows, TranslationBatch
from bdnmt_jax.decoding.decoder import GREEDY, search_rows
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.steps import Steps


def share_on_one_device(arrays):
    leaves = jax.tree.leaves(arrays)
    held = sum(math.prod(x.sharding.shard_shape(x.shape)) for x in leaves)
    return held / sum(math.prod(x.shape) for x in leaves)


def train(placement, remat):
    """Returns the state after two updates, and the program."""
    config = load_config("acp_at")
    config.mesh.remat, config.model.attention_dropout = remat, 0.1
    sizes = {"width": 128, "heads": 4, "encoder_layers": 1, "decoder_layers": 1}
    model = Transformer(Architecture(vocabulary_size=256, tags=4, **sizes))
    steps = Steps(model, placement, config)
    state = steps.start(steps.initial_params(0))
    batches = tiny.stacked(tiny.batch(tiny.sentences(40, 1), tiny.sentences(40, 2), rows=16), 2)
    arguments = placement.put_rows(batches, axis=1), np.float32(1e-3), np.uint32(0)
    step = steps.compiled.lower(state, *arguments).compile()
    for _ in range(2):  # A compiled program refuses a state that is spread differently.
        state = step(state, *arguments)[0]
    return state, step.as_text()


def save_from_eight_devices(folder):
    """Run by the next test, in a process with eight devices."""
    placement = Placement(fsdp=4)
    assert dict(placement.mesh.shape) == {"data": 2, "fsdp": 4}
    state, program = train(placement, remat=True)
    assert share_on_one_device(state) < 0.26
    assert share_on_one_device(placement.whole(state.params)) == 1
    # Weights travel, and activations (rows, 16, width) do not, except to look up embeddings.
    moved = re.findall(r".*\[\d+,16,\d+\]\S* all-(?:to-all|gather|reduce)\(.*", program)
    assert all("/embedding/" in operation for operation in moved)
    Checkpoints(Path(folder)).save(placement.to_leader(state), Progress(rounds=1))


def test_split_and_rematerialised_equals_plain_and_loads_on_one_device(tmp_path):
    code = f"import test_sharding; test_sharding.save_from_eight_devices({str(tmp_path)!r})"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "8"}
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        env=environment,
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode()
    assert b"Involuntary" not in result.stderr  # The compiler's word for a poor way to re-split.
    state = jax.device_get(train(Placement(), remat=False)[0])
    close = functools.partial(np.testing.assert_allclose, atol=1e-4)
    jax.tree.map(close, Checkpoints(tmp_path).state(1, like=state), state)


def test_the_pod_config_is_valid_and_its_mesh_shrinks_to_the_devices():
    check(config := load_config("pod"))
    assert Placement(jax.devices()[:1], config.mesh.fsdp).fsdp == 1


def test_a_model_of_xlm_17s_size_lowers_for_32_tpus(monkeypatch):
    monkeypatch.setattr("bdnmt_jax.model.products.on_accelerator", lambda: True)
    config, placement = load_config("pod"), Placement()
    placement.mesh = AbstractMesh((4, config.mesh.fsdp), ("data", "fsdp"), (AxisType.Auto,) * 2)
    sizes = {"width": 1280, "heads": 16, "encoder_layers": 16, "decoder_layers": 16}
    architecture = Architecture(vocabulary_size=200_000, tags=34, layout="xlm", **sizes)
    model = Transformer(architecture, jnp.bfloat16)
    steps = Steps(model, placement, config)

    def array(shape, dtype, sharding=placement.replicated):
        return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)

    def lower(function, *arguments):
        exported = jax.export.export(function, platforms=["tpu"])(*arguments)
        assert exported.nr_devices == 32
        return exported

    state = jax.tree.map(
        lambda x, sharding: array(x.shape, x.dtype, sharding),
        steps.shapes,
        placement.weights(steps.shapes),
    )
    length = config.data.max_length
    shape = config.batch.tokens // length, length
    ids, weights = (array((1, *shape), dtype, placement.rows(1)) for dtype in ("int32", "float32"))
    rows = Rows(ids, ids, ids, ids)
    batches = TranslationBatch(rows, rows, ids, weights)
    step = lower(steps.compiled, state, batches, array((), "float32"), array((), "uint32"))
    outputs = zip(step.out_avals, step.out_shardings_jax(placement.mesh), strict=True)
    updated = step.out_tree.unflatten(array(x.shape, x.dtype, sharding) for x, sharding in outputs)
    for part in (*state, *updated[0]):
        assert share_on_one_device(part) < 0.126

    decode = jax.jit(functools.partial(search_rows, model, GREEDY))
    lower(decode, state.params, array(shape, "int32", placement.rows()), None, array((2,), "int32"))
