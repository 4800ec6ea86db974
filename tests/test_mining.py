"""Mining, against brute force and on pairs that the tests plant."""

import itertools
import os
import random
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from tiny_pretrained import write_xlm_r

from bdnmt_jax.data.batches import Rows
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.main import main
from bdnmt_jax.mining import search
from bdnmt_jax.mining.encoder import Encoder
from bdnmt_jax.mining.filters import fault, numbers_disagree
from bdnmt_jax.mining.margin import margins, retrieve
from bdnmt_jax.mining.threshold import estimate_threshold
from bdnmt_jax.mining.vectors import stored_vectors
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.subwords import END


def vectors(*counts, width=8):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(count, width)).astype(np.float32) for count in counts]


def brute_force(sources, targets, k=4):
    """Every pair's cosine and margin."""
    x, y = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (sources, targets))
    cosines = x.astype(float) @ y.T
    means = np.sort(cosines, 1)[:, -k:].mean(1)[:, None] + np.sort(cosines, 0)[-k:].mean(0)
    return cosines, cosines / (means / 2)


def check_search(sizes, block):
    sources, targets = vectors(*sizes)
    cosines, expected = brute_force(sources, targets)
    found = search.nearest(sources, targets, 4, block)
    for own, other, cosine, margin in zip(
        found, found[::-1], (cosines, cosines.T), (expected, expected.T), strict=True
    ):
        np.testing.assert_array_equal(own.indices, np.argsort(-cosine, 1)[:, :4])
        reference = np.take_along_axis(margin, own.indices, 1)
        np.testing.assert_allclose(margins(own, other), reference, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("sizes", "block"), [((9, 7), 1), ((50, 23), 7), ((230, 301), 112), ((90, 3), 0)]
)
def test_margins_equal_brute_force_for_any_block_size(sizes, block):
    check_search(sizes, block)


def test_the_search_is_the_same_on_several_devices():
    code = "from test_mining import *; assert jax.device_count() == 3; check_search((530, 95), 96)"
    paths = os.pathsep.join([os.path.dirname(__file__), *sys.path])  # noqa: PTH120
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_retrieval_follows_its_definition():
    sources, targets = vectors(50, 23)
    cosines, scores = brute_force(sources, targets)

    def nominees(cosines, scores):
        return [max(np.argsort(-row)[:4], key=scores[i].item) for i, row in enumerate(cosines)]

    forward = set(enumerate(nominees(cosines, scores)))
    backward = {(i, j) for j, i in enumerate(nominees(cosines.T, scores.T))}
    greedy = []
    for i, j in sorted(forward | backward, key=scores.__getitem__, reverse=True):
        if all(i != used[0] and j != used[1] for used in greedy):
            greedy.append((i, j))
    expected = dict(forward=forward, backward=backward, intersect=forward & backward, max=greedy)  # noqa: C408
    found = search.nearest(sources, targets, 4, 7)
    for mode, pairs in expected.items():
        _, *sides = retrieve(*found, mode)
        assert list(zip(*sides, strict=True)) == sorted(pairs, key=lambda pair: -scores[pair])


def test_an_interrupted_search_goes_on_where_it_was(tmp_path, monkeypatch):
    sources, targets = vectors(50, 23)
    whole = search.nearest(sources, targets, 4, 7)
    compare, calls = search._compare, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == 11:
            raise KeyboardInterrupt
        return compare(*arguments)

    monkeypatch.setattr(search, "_compare", interrupted)
    monkeypatch.setattr(search, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        search.nearest(sources, targets, 4, 7, tmp_path / "search.npz")
    resumed = search.nearest(sources, targets, 4, 7, tmp_path / "search.npz")
    jax.tree.map(np.testing.assert_array_equal, resumed, whole)
    assert next(calls) - 12 == (8 - 2) * 4  # Two of the eight stripes of four blocks were done.


def test_vectors_go_on_after_a_kill_in_the_middle_of_one(tmp_path):
    expected, asked = vectors(10)[0].astype("<f2"), []
    (tmp_path / "v").write_bytes(expected.tobytes()[: 3 * 16 + 5])
    stored = stored_vectors(
        tmp_path / "v", (10, 8), 4, lambda r: asked.extend(r) or expected[r], ""
    )
    np.testing.assert_array_equal(stored, expected)
    assert asked == list(range(3, 10))


@pytest.mark.parametrize("planted", [0, 20, 200, 1000])
def test_the_threshold_finds_however_many_pairs_there_are(planted):
    sources, targets = vectors(1000, 1000, width=128)
    targets[:planted] += 0.7 * sources[:planted]
    found = search.nearest(sources, targets, 5)
    pairs = retrieve(*(each.first(4) for each in found), "max")
    kept = pairs.take(pairs.scores > estimate_threshold(*found, 4))
    true = np.sum((kept.sources == kept.targets) & (kept.sources < planted))
    assert true >= 0.95 * planted and len(kept.scores) - true <= 3


@pytest.mark.parametrize(
    ("source", "target", "disagree"),
    [
        ("He was 31.", "Їй було 35.", True),
        ("from 55% to 78%", "de 55 à 86 %", True),
        ("5 cats", "50 chats", True),
        ("It opened in 1987.", "Il a ouvert.", True),
        ("1,500,000 people and 2.5 kg", "1 500 000 personnes et 2,5 kg", False),
        ("In 2010 300 came", "300 sont venus en ٢٠١٠", False),
        ("six months", "6 mois", False),
        ("at 7:00 pm in the 1980s", "à 19 h dans les années 80", False),
    ],
)
def test_numbers(source, target, disagree):
    assert numbers_disagree(source, target) == numbers_disagree(target, source) == disagree


def test_copies_and_unequal_lengths_are_rejected():
    assert fault("a b", "c d e f", 2, True) is None
    assert fault("a b", "c d e f g", 2, True) and fault("Next page", "next page.", 2, True)


def test_a_vector_is_the_mean_of_a_sentence_read_alone(trained, sample):
    lines = list(read_lines(sample / "valid.fr"))[:100]
    found = Encoder(str(trained[0]), 2, ("fr", "en")).embed(lines, 0)
    model = ModelFolder.open(trained[0])
    view = next(source for source, _ in model.card.directions if source.language == 1)
    ids = model.assets.anchors(1).anchor(model.assets.tokenizer.encode(lines[:1]), None).append(END)
    ones = np.ones((1, len(ids.values)), np.int32)
    rows = Rows(ids.values[None], ones, ids.positions[None], view.tag * ones)
    variables = {"params": model.params(Placement())}
    encode = jax.jit(Transformer(model.card.architecture).apply, static_argnames="method")
    np.testing.assert_allclose(
        found[0], encode(variables, rows, method="encode")[0].mean(0), atol=1e-4
    )


@pytest.fixture(scope="module")
def haystack(tmp_path_factory, sample):
    """100 pairs among other, repeated and blank lines."""
    folder, rng = tmp_path_factory.mktemp("haystack"), random.Random(0)
    shutil.copy(sample / "dictionary.en-fr.txt", folder)
    planted = []
    for code in ("en", "fr"):
        planted.append(list(read_lines(sample / f"valid.{code}"))[:100])
        lines = planted[-1] + list(read_lines(sample / f"mono.{code}"))[:100]
        lines += lines[80:120] + ["", " "] * 10
        rng.shuffle(lines)
        (folder / f"mono.{code}").write_text("\n".join(lines), "utf-8")
    return folder, set(zip(*planted, strict=True))


@pytest.fixture
def mine(haystack, tmp_path):
    def run(*flags):
        files = f"--workdir={tmp_path / 'work'}", f"--output={tmp_path / 'pairs.tsv'}"
        if main(["mine", str(haystack[0]), "--evidence=dictionary", *files, *flags]):
            return None
        return [line.split("\t") for line in read_lines(tmp_path / "pairs.tsv")]

    return run


def test_planted_pairs_are_found_with_their_line_numbers(haystack, mine):
    folder, planted = haystack
    rows = mine("--from=fr")
    french, english = (list(read_lines(folder / f"mono.{code}")) for code in ("fr", "en"))
    assert all([french[int(r[1]) - 1], english[int(r[2]) - 1]] == r[3:] for r in rows)
    true = sum((row[4], row[3]) in planted for row in rows)
    assert true >= 85 and true >= 0.9 * len(rows)
    assert mine("--from=fr", "--top=7") == rows[:7]
    assert mine("--from=fr", f"--threshold={float(rows[20][0]) + 1e-6}") == rows[:20]


def test_a_run_serves_as_the_encoder(haystack, mine, trained):
    for evidence in ("encoder", "both"):
        rows = mine(f"--evidence={evidence}", f"--encoder={trained[0]}", "--top=50")
        assert sum(tuple(row[3:]) in haystack[1] for row in rows) >= 45


def test_a_pretrained_encoder_reads_each_sentence_once(haystack, mine, tmp_path, monkeypatch):
    corpora = [list(read_lines(haystack[0] / f"mono.{code}")) for code in ("en", "fr")]
    write_xlm_r(tmp_path / "model", corpora)
    flags = "--evidence=both", f"--encoder={tmp_path / 'model'}", "--top=20"
    rows = mine(*flags)
    monkeypatch.delattr(Encoder, "embed")
    assert len(rows) == 20 and mine(*flags) == rows
    assert len(mine(*flags, "--no-whiten")) == 20


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--threshold=high", "Give a number"),
        ("--retrieval=best", "Choose one of"),
        ("--top=-1", "0 or more"),
        ("--max-ratio=0.5", "1 or more"),
        ("--min-words=50", "no sentence to mine"),
        ("--corpus=mono-legal", "is missing"),
        ("--output={}/mono.fr", "would overwrite"),
        ("--output={}/absent/pairs.tsv", "a folder that exists"),
    ],
)
def test_mistakes_are_explained(haystack, mine, capsys, flag, message):
    assert mine(flag.format(haystack[0])) is None
    assert message in capsys.readouterr().err
