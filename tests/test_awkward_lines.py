"""Lines that break other translators: blank, enormous, or with a line break that is not one."""

import shutil

import numpy as np
import pytest

from bdnmt_jax import Translator
from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding import decoder
from bdnmt_jax.decoding.search import Hypotheses
from bdnmt_jax.evaluation.comparison import evaluate
from bdnmt_jax.main import main
from bdnmt_jax.text.subwords import PAD

FALSE_BREAKS = "\r\u2028\u2029\x85\x0b\x0c\x1c"


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained[0])


@pytest.fixture
def batches(monkeypatch):
    """Replaces the search by an echo that never ends a long row. Lists the batches' sizes."""
    sizes = []

    def echo(model, search, params, tokens, guides, *_):
        sizes.append(tokens.size * search.beam)
        tokens = np.repeat(np.asarray(tokens)[:, None], search.best, axis=1)
        lengths = np.maximum((tokens != PAD).sum(-1) - 1, 0)
        return Hypotheses(tokens, lengths, np.zeros(lengths.shape)), lengths > 8

    monkeypatch.setattr(decoder, "search_rows", echo)
    return sizes


def test_lines_without_letters_never_reach_the_model(translator, batches):
    lines = [" ", "\t", "\u00a0", "\u200b", "-", "12:30 ..."]
    assert translator.translate(lines, "en") == ["", "", "", "", "-", "12:30 ..."]
    assert not batches


@pytest.mark.parametrize("unit", ["the cat ", "x", "a-"])
def test_an_enormous_line_stays_within_the_budget(translator, batches, unit):
    lines = [
        "The cat sleeps.",
        "Then " + unit * (100_000 // len(unit)) + " Qwzx",
        "The cat sleeps.",
    ]
    first, long, last = translator.translate(lines, "en")
    assert max(batches) <= translator._decoder.batch_tokens
    assert first == last
    assert "Qwzx" in long[-100:]


@pytest.mark.parametrize("stop", [". ", "। ", "。"])
def test_no_sentence_of_a_paragraph_is_lost(translator, batches, stop):
    sentences = [text + stop for text in ("The cat sleeps", "My friend sings", "The dog eats")]
    *alone, together = translator.translate([*sentences, "".join(sentences)], "en", beam=1)
    assert together == " ".join(alone)


def test_a_cut_off_translation_is_reported_by_line(trained, batches, tmp_path, caplog):
    (tmp_path / "in").write_text("Cat\n\nThe cat and the dog see the cat and the dog.\n")
    files = f"--input={tmp_path / 'in'}", f"--output={tmp_path / 'out'}"
    assert main(["translate", str(trained[0]), "--from=en", "--beam=1", *files]) == 0
    assert caplog.messages == ["Line 3: the translation was cut off at its length limit"]


def test_only_a_line_feed_ends_a_line_of_standard_input(trained, bdnmt):
    lines = [f"The cat{mark}sleeps." for mark in " " + FALSE_BREAKS]
    lines += [f"1{mark}2" for mark in FALSE_BREAKS]
    _, output, _ = bdnmt("translate", trained[0], "--from=en", "--beam=1", stdin="\n".join(lines))
    assert output.splitlines() == output.split("\n")[:1] * 8 + ["1 2"] * 7


def test_only_a_line_feed_ends_a_reference(translator, batches, sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "task")
    (folder / "test.en").write_text("The cat sleeps.\n" * len(FALSE_BREAKS))
    references = "".join(f"Le chat{mark}dort.\n" for mark in FALSE_BREAKS)
    (folder / "test.fr").write_bytes(references.encode())
    assert [found.lines for found in evaluate(translator, Task.open(folder), beam=1)] == [7, 7]


def test_a_translation_does_not_depend_on_its_neighbours(translator, sample):
    lines = (sample / "test.en").read_text("utf-8").splitlines()[:40]
    together = translator.translate(lines, "en")
    assert translator.translate(lines[::-1], "en") == together[::-1]
    assert [translator.translate([line], "en")[0] for line in lines[:8]] == together[:8]
