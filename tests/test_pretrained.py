"""Pretrained encoders against `transformers`, and runs that start from them."""

import datetime
import json
import os
import shutil

import jax
import numpy as np
import pytest
import tiny_pretrained
from safetensors.numpy import load_file, save_file

from bdnmt_jax import Translator, train
from bdnmt_jax.config import base_config
from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.batches import MaskedBatch, Rows
from bdnmt_jax.data.views import plain
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.pretrained import Pretrained
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.subwords import FIRST_PIECE
from bdnmt_jax.training.defaults import limit_learning_rates
from bdnmt_jax.training.warm_start import PretrainedOrigin

LINES = ["The cat sees a small bird.", "L'oiseau voit Ωμέγα… et ﬁn", "Привет! გამარჯობა", "a"]


@pytest.fixture(scope="module")
def corpora(sample):
    return {code: list(read_lines(sample / f"mono.{code}"))[:200] for code in ("en", "fr")}


@pytest.fixture(params=["xlm-r", "xlm"])
def folder(request, corpora, tmp_path):
    if request.param == "xlm-r":
        return tiny_pretrained.write_xlm_r(tmp_path / "pretrained", corpora.values())
    pytest.importorskip("sacremoses")
    return tiny_pretrained.write_xlm(tmp_path / "pretrained", corpora.values())


only_xlm_r = pytest.mark.parametrize("folder", ["xlm-r"], indirect=True)


def differences(name, layers, dtype="float32"):
    """The largest differences from `transformers` in hidden states, and in logits."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model = Pretrained.open(name)
    ids = model.vocabulary.encode(LINES, "en")
    tokens = ids.padded(len(ids), ids.lengths.max(), model.vocabulary.markers[0])
    positions = np.indices(tokens.shape)[1]
    real = positions < ids.lengths[:, None]
    rows = Rows(tokens, real, positions, np.full_like(tokens, plain(1).tag))
    inputs = {"input_ids": tokens.astype(np.int64), "attention_mask": real.astype(np.int64)}
    if model.language_rows:
        inputs["langs"] = np.full(tokens.shape, model.language_rows["en"])
    with torch.no_grad():
        reference = transformers.AutoModelForMaskedLM.from_pretrained(name, dtype=dtype).eval()
        expected = reference(**jax.tree.map(torch.tensor, inputs), output_hidden_states=True)

    def difference(layers, batch, method, theirs):
        architecture, params = model.encoder(["fr", "en"], layers)
        with jax.enable_x64(dtype == "float64"):
            params = jax.tree.map(lambda x: x.astype(dtype, copy=False), params)
            ours = Transformer(architecture, dtype).apply({"params": params}, batch, method=method)
        return np.abs(np.asarray(ours) - theirs.numpy())[real].max()

    hidden = max(difference(n, rows, "encode", expected.hidden_states[n]) for n in layers)
    return hidden, difference(0, MaskedBatch(rows, positions, tokens, real), None, expected.logits)


def test_a_random_model_matches_transformers(folder):
    assert max(differences(str(folder), layers=[1, 2])) < 1e-4


@pytest.mark.skipif("BDNMT_TEST_DOWNLOADS" not in os.environ, reason="Downloads 1.1 GB")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_xlm_roberta_base_matches_transformers(dtype):
    hidden, logits = differences("FacebookAI/xlm-roberta-base", [8, 12], dtype)
    print(f"In {dtype}, hidden states differ by {hidden:.1e}, and logits by {logits:.1e}")
    assert hidden < 1e-4
    # Logits reach 100, and float32 rounding alone moves PyTorch's by over 1e-4.
    assert logits < (1e-3 if dtype == "float32" else 1e-4)


def test_a_bare_xlm_model_as_transformers_saves_it(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.XLMConfig(vocab_size=30, emb_dim=16, n_layers=2, n_heads=2)
    reference = transformers.XLMModel(config).eval()
    reference.save_pretrained(tmp_path)
    architecture, params = Pretrained.open(str(tmp_path)).encoder(["en"])
    tokens = np.arange(14, 24)[None]
    rows = Rows(tokens, tokens > 0, tokens - 14, 0 * tokens)
    ours = Transformer(architecture).apply({"params": params}, rows, method="encode")
    np.testing.assert_allclose(ours, reference(torch.tensor(tokens))[0].detach(), atol=1e-4)


@only_xlm_r
def test_a_pickle_is_read_only_if_it_holds_nothing_but_tensors(folder):
    torch = pytest.importorskip("torch")
    model = Pretrained.open(str(folder))
    expected = model.encoder(["en"])[1]
    tensors = jax.tree.map(torch.tensor, load_file(folder / "model.safetensors"))
    (folder / "model.safetensors").unlink()
    torch.save(tensors, folder / "pytorch_model.bin")
    jax.tree.map(np.testing.assert_array_equal, model.encoder(["en"])[1], expected)
    torch.save(tensors | {"saved": datetime.date(2020, 1, 1)}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="more than tensors"):
        model.encoder(["en"])


@only_xlm_r
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_weights_are_widened(dtype, folder):
    path = folder / "model.safetensors"
    save_file({name: x.astype(dtype) for name, x in load_file(path).items()}, path)
    params = Pretrained.open(str(folder)).encoder(["en"])[1]
    assert {x.dtype.name for x in jax.tree.leaves(params)} == {"float32"}


@only_xlm_r
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "type 'bert'"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"hidden_size": "wide"}, "damaged"),
        ({"num_hidden_layers": 3}, "no tensor encoder.layer.2"),
        ({"vocab_size": 9999}, "sizes"),
    ],
)
def test_a_model_that_would_compute_something_else_is_refused(change, message, folder):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        Pretrained.open(str(folder)).encoder(["en"])


@only_xlm_r
def test_a_cut_download_is_named(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="safetensors is damaged"):
        Pretrained.open(str(folder)).encoder(["en"])


def test_both_stacks_start_from_the_model(folder, corpora, tmp_path):
    model, settings = Pretrained.open(str(folder)), base_config().model
    settings.encoder_layers = 1
    assets, origin = Assets(tmp_path, ["en", "fr"]), PretrainedOrigin(model)
    assets.save_tokenizer(model.vocabulary.trimmed({"en": corpora["en"]}, 0))
    shapes = jax.eval_shape(Transformer(origin.architecture(settings, assets)).initial_params, 0)
    fresh = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    params = jax.device_get(origin.params(assets, fresh, Placement()))

    source = model.encoder(["en", "fr"])[1]
    for stack, block in (("encoder", "blocks_0"), ("decoder", "blocks_1")):
        for part, weights in source["encoder"][block].items():
            jax.tree.map(np.testing.assert_array_equal, params[stack][block][part], weights)
    ours = assets.tokenizer_for(0).encode(corpora["en"][:1]).values
    theirs = model.vocabulary.encode(corpora["en"][:1], "en").values[1:-1]
    for embedding in (params["embedding"], params["decoder_embedding"]):
        for table in ("tokens", "bias"):
            np.testing.assert_array_equal(
                embedding[table][ours], source["embedding"][table][theirs]
            )
        assert len(np.unique(embedding["tokens"][:FIRST_PIECE], axis=0)) == FIRST_PIECE
        english = "en" in model.language_rows
        assert embedding["tags"].any(axis=1).tolist() == [english, english, False, False]

    for key, value in (("decoder_layers", 3), ("width", 32)):
        with pytest.raises(UserError, match=f"model.{key} is {value}"):
            origin.architecture(base_config().model.to_dict() | {key: value}, assets)


def test_only_a_pretrained_start_lowers_the_learning_rate_unasked():
    config = load_config("mt")
    rate = config.stages[0].learning_rate
    assert limit_learning_rates(config).stages[0].learning_rate == rate
    config.pretrained = "any"
    assert limit_learning_rates(config).stages[0].learning_rate <= 1e-4
    config.optimizer.max_learning_rate = 1.0
    assert limit_learning_rates(config).stages[0].learning_rate == rate


@pytest.mark.parametrize("folder", ["xlm"], indirect=True)
def test_a_run_keeps_the_dictionary_s_pieces_and_outlives_the_model(folder, corpora, tmp_path):
    task = tmp_path / "task"
    task.mkdir()
    for code, lines in corpora.items():
        (task / f"train.{code}").write_text("\n".join(lines[:40]), "utf-8")
    (task / "dictionary.en-fr.txt").write_text("the\tle\nthe\tun\ncat\tγάτα\n", "utf-8")
    config = load_config("mt")
    config.update(pretrained=str(folder), data={"dir": str(task), "languages": ("en", "fr")})
    config.model.update(encoder_layers=1, decoder_layers=1, precision="float32")
    config.optimizer.name = "adamw"
    config.stages[0].update(passes=1.0, evaluations=0)
    expected = Pretrained.open(str(folder)).encoder(["en"])[1]["encoder"]["blocks_0"]
    train(config, tmp_path / "run")

    shutil.rmtree(folder)
    train(config, tmp_path / "run")  # A run that has ended resumes to its end.
    model = ModelFolder.open(tmp_path / "run")
    trained = model.params(Placement())["encoder"]["blocks_0"]
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-3), trained, expected)
    assert model.assets.tokenizer_for(1).encode(["γάτα"]).values.min() >= FIRST_PIECE
    assert len(list(Translator.load(tmp_path / "run").translate(LINES[:1], beam=1))) == 1
