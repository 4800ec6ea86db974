"""Each export against our own anchoring and search."""

import json
import subprocess
import sys

import jax
import numpy as np
import pytest
from tiny import model_and_params

from bdnmt_jax import Translator
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction, anchored, plain
from bdnmt_jax.decoding.ctranslate2_decoder import CTranslate2Decoder
from bdnmt_jax.decoding.decoder import Decoder, Search
from bdnmt_jax.decoding.model_folder import ModelCard, ModelFolder
from bdnmt_jax.main import main
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.steps import TrainState

DIRECTIONS = Direction(plain(0), plain(1)), Direction(anchored(1), plain(0))


@pytest.fixture
def untrained(tmp_path, tokenizer):
    """Writes a model folder with random weights. Returns its path, the model and the weights."""

    def write(layout="prenorm", directions=DIRECTIONS):
        model, params = model_and_params(layout, tokenizer.size)
        (tmp_path / "assets").mkdir()
        assets = Assets(tmp_path / "assets", ("en", "fr"))
        assets.save_tokenizer(tokenizer)
        card = ModelCard(model.architecture, assets.languages, directions, 16, "none", 2, "at/2")
        ModelFolder.write(tmp_path / "run" / "model", card, assets, params)
        return tmp_path / "run", model, params

    return write


def export(*arguments):
    return main(["export", *map(str, arguments)])


def anchored_greedy(run, lines, index):
    folder, placement = ModelFolder.open(run), Placement()
    decoder = Decoder(Transformer(folder.card.architecture), placement)
    direction, tokenizer = folder.card.directions[index], folder.assets.tokenizer
    ids = tokenizer.encode(lines)
    if direction.source.anchored:
        ids = folder.assets.anchors(direction.source.language).anchor(ids)
    found = decoder.decode(folder.params(placement), ids, *direction)
    return [" ".join(line.split()) for line in tokenizer.decode(found.sentences)]


def test_averaging_takes_the_mean_of_the_best_checkpoints(untrained, tmp_path, capsys):
    run, _, params = untrained()
    checkpoints = Checkpoints(run / "checkpoints" / "at")
    progress = Progress()
    for number, score in enumerate([10, 30, 20, 5], start=1):
        scaled = jax.tree.map(lambda x, number=number: x * number, params)
        progress.rounds = number
        progress.rank(score)
        checkpoints.save(TrainState(scaled, [np.zeros(1)]), progress)
    assert export(run, tmp_path / "mean", "--average=2") == 0
    folder = ModelFolder.open(tmp_path / "mean")
    assert folder.card.checkpoint == "at/2+3"
    for ours, start in zip(
        *map(jax.tree.leaves, (folder.params(Placement()), params)), strict=True
    ):
        np.testing.assert_allclose(ours, 2.5 * start, rtol=1e-6)
    assert export(run, tmp_path / "more", "--average=4") == 1
    assert "has kept 3 scored checkpoints" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["prenorm", "xlm"])
def test_ctranslate2_computes_the_same_function(untrained, layout, sample, tokenizer, tmp_path):
    pytest.importorskip("ctranslate2")
    run, model, params = untrained(layout)
    assert export(run, tmp_path / "out", "--format=ctranslate2") == 0
    theirs = CTranslate2Decoder(ModelFolder.open(tmp_path / "out"))
    ours = Decoder(model, Placement(), batch_tokens=256)
    ids = tokenizer.encode(list(read_lines(sample / "valid.en"))[:16])
    ids = ids.truncated(np.arange(16) % 15 + 1)
    for direction in DIRECTIONS:
        found, expected = (d.decode(params, ids, *direction) for d in (theirs, ours))
        assert found.sentences.to_lists() == expected.sentences.to_lists()
        assert found.cut_off.tolist() == expected.cut_off.tolist()
    nbest = theirs.decode(params, ids, *DIRECTIONS[0], Search(beam=4, best=3))
    assert len(nbest.sentences) == 3 * len(ids)
    assert (np.diff(nbest.scores.reshape(-1, 3)) <= 0).all()


def test_translate_loads_a_ctranslate2_export(trained, sample, tmp_path, capsys):
    pytest.importorskip("ctranslate2")
    lines = [*list(read_lines(sample / "valid.en"))[:40], "", "Zorblax sees 4711 dogs. Yes."]
    expected = Translator.load(trained[0], "float32").translate(lines, "en", "fr", beam=1)
    for name, flags, least in ("full", [], 1.0), ("small", ["--int8"], 0.7):
        assert export(trained[0], tmp_path / name, "--format=ctranslate2", *flags) == 0
        found = Translator.load(tmp_path / name).translate(lines, "en", "fr", beam=1)
        assert np.mean(np.equal(found, expected)) >= least
    full, small = (next(tmp_path.glob(f"{name}/*/en-fr/model.bin")) for name in ("full", "small"))
    assert small.stat().st_size < 0.7 * full.stat().st_size

    assert export(tmp_path / "full", tmp_path / "again") == 1
    assert "is a CTranslate2 export" in capsys.readouterr().err
    full.write_bytes(full.read_bytes()[:5000])
    assert main(["translate", str(tmp_path / "full"), f"--input={sample / 'valid.en'}"]) == 1
    assert "missing or damaged" in capsys.readouterr().err


LOAD_SAVED_MODEL = """
import json, sys, tensorflow as tf, tensorflow_text
signatures = tf.saved_model.load(sys.argv[1]).signatures
def translate(name, lines):
    try:
        found = signatures[name](text=tf.constant(lines, tf.string))["text"]
    except tf.errors.InvalidArgumentError as error:
        return error.message
    return [line.decode() for line in found.numpy()]
print(json.dumps([translate(*request) for request in json.load(sys.stdin)]))
"""


def ask_saved_model(run, folder, requests):
    pytest.importorskip("tensorflow_text")
    assert export(run, folder, "--format=savedmodel") == 0
    command = [sys.executable, "-c", LOAD_SAVED_MODEL, folder]
    return json.loads(subprocess.check_output(command, input=json.dumps(requests).encode()))


def test_a_saved_model_anchors_and_translates_in_a_new_process(trained, sample, tmp_path):
    english, french = (list(read_lines(sample / f"valid.{code}"))[:21] for code in ("en", "fr"))
    requests = [("en-fr", english), ("fr-en", french), ("en-fr", ["dog " * 500]), ("en-fr", [])]
    requests += [("serving_default", ["", " 1 +  2 ", f"\t{english[0]}\r\n"])]
    to_french, to_english, long, none, odd = ask_saved_model(trained[0], tmp_path / "out", requests)
    assert to_french == anchored_greedy(trained[0], english, 0)
    assert to_english == anchored_greedy(trained[0], french, 1)
    assert "Split longer text" in long
    assert none == []
    assert odd == ["", "1 + 2", to_french[0]]


def test_a_saved_model_of_the_xlm_layout(untrained, tmp_path):
    run, lines = untrained("xlm", DIRECTIONS[:1])[0], ["A dog.", "The cat sees a bird."]
    (found,) = ask_saved_model(run, tmp_path / "out", [("en-fr", lines)])
    assert found == anchored_greedy(run, lines, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--int8"], "--int8 needs"),
        (["--average=0"], "1 or more"),
        (["--average=2"], "no checkpoints"),
        (["--format=savedmodel"], "only been pretrained"),
    ],
)
def test_a_mistake_writes_nothing(untrained, flags, message, tmp_path, capsys):
    assert export(untrained(directions=())[0], tmp_path / "out", *flags) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_ctranslate2_refuses_a_layout_that_it_cannot_express(untrained, tmp_path, capsys):
    assert export(untrained("xlm-r")[0], tmp_path / "out", "--format=ctranslate2") == 1
    assert "XLM-R's output layer" in capsys.readouterr().err


def test_nothing_is_overwritten(untrained, capsys):
    run = untrained()[0]
    assert export(run, run) == 1
    assert "exists already" in capsys.readouterr().err
    ModelFolder.open(run).params(Placement())


def test_a_missing_extra_is_named(untrained, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.delitem(sys.modules, "bdnmt_jax.export.saved_model", raising=False)
    assert export(untrained()[0], tmp_path / "out", "--format=savedmodel") == 1
    assert "pip install '.[savedmodel]'" in capsys.readouterr().err
