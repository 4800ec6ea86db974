import gzip
import json
import shlex
import shutil
import subprocess
import sys
import tracemalloc

import pytest

from bdnmt_jax.config_files import apply_overrides, load_config
from bdnmt_jax.data import inspection
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.coverage import checked_lexicons, measure
from bdnmt_jax.data.inspection import inspect
from bdnmt_jax.data.preparation import prepare
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.main import main
from bdnmt_jax.text.lines import read_lines

DICTIONARY = "dictionary.en-fr.txt"


@pytest.fixture
def folder(sample, tmp_path):
    return shutil.copytree(sample, tmp_path / "my task")


def check(folder):
    corpora = {code: read_lines(folder / f"mono.{code}") for code in ("en", "fr")}
    return checked_lexicons(Task.open(folder), corpora)


def coverage(pairs, lines):
    lexicons = Lexicon.from_pairs(pairs), Lexicon.from_pairs(pair[::-1] for pair in pairs)
    (found,) = measure(lexicons, {"xx": lines, "yy": []})
    return found


def test_coverage_equals_a_count_by_hand():
    pairs = [("the", "le"), ("taxi", "Taxi"), ("ice cream", "glace"), ("b2", "x"), ("cream", "c")]
    found = coverage(pairs, ["The taxi sells ice cream, 12 b2!", "Ice sells."])
    assert found.words == 8  # Neither the marks nor 12, but the headword b2.
    assert (found.thesis, found.without_identity, found.with_phrases) == (4 / 8, 3 / 8, 4 / 8)
    assert list(found.uncovered.items()) == [("sells", 2), ("ice", 1)]


def test_coverage_finds_the_words_of_a_script_without_spaces():
    found = coverage([("我们", "we"), ("喜欢", "like"), ("音乐", "music")], ["我们很喜欢音乐。"])
    assert found.with_phrases == 3 / 4
    assert found.uncovered == {"很": 1}


def test_a_sound_dictionary_passes_unchanged(folder, caplog):
    assert check(folder) == Task.open(folder).lexicons("en", "fr")
    assert not caplog.records


@pytest.mark.parametrize("beside_a_sound_one", [False, True])
def test_a_reversed_dictionary_is_refused_with_its_new_name(folder, beside_a_sound_one):
    move = shutil.copy if beside_a_sound_one else shutil.move
    move(folder / DICTIONARY, folder / "dictionary-new.fr-en.txt")
    with pytest.raises(UserError, match=r"new.fr-en.txt seems reversed.* dictionary-new.en-fr.txt"):
        check(folder)
    assert "seems reversed" in inspect(Task.open(folder)).errors[0]


def test_training_and_the_gloss_refuse_it_before_any_work(folder, tmp_path, capsys):
    (folder / DICTIONARY).rename(folder / "dictionary.fr-en.txt")
    assert main(["gloss", str(folder)]) == 1
    assert "seems reversed" in capsys.readouterr().err
    corpora = [Corpus("mono", (0,)), Corpus("mono", (1,))]
    with pytest.raises(UserError, match="seems reversed"):
        prepare(load_config("acp_at"), Task.open(folder), corpora, tmp_path / "data")


def test_a_useless_dictionary_is_refused_with_the_cause(folder):
    words = {line.split("\t")[0] for line in read_lines(folder / DICTIONARY)}
    (folder / DICTIONARY).write_text("".join(f"{word}\t{word}\n" for word in words))
    with pytest.raises(UserError, match=r"en-fr.txt.* 0.0% of the en text.*the word itself"):
        check(folder)
    (folder / DICTIONARY).write_text("кошка\tγάτα\n", "utf-8")
    with pytest.raises(UserError, match=r"such as кошка.*script.*frequent words, such as .*the"):
        check(folder)


def test_a_thin_dictionary_draws_a_warning(folder, caplog):
    (folder / DICTIONARY).write_text("the\tle\n")
    check(folder)
    assert "Expect poor translations" in caplog.text


def test_sizes_and_leaks_are_exact(folder):
    tests = list(read_lines(folder / "test.en"))
    lines = ["one two", " ", f" {tests[6].upper()} ", tests[9], tests[9], "x" * 2000]
    (folder / "mono-web.en.gz").write_bytes(gzip.compress("\r\n".join(lines).encode()))
    (folder / "notes.pdf").touch()
    found = inspect(Task.open(folder))
    texts = {text.name: text for text in found.texts}
    web = texts["mono-web.en.gz"]
    assert (web.lines, web.blank, web.long) == (6, 1, 1)
    assert texts["test.en"].words == len(" ".join(tests).split())
    assert found.overlaps == [inspection.Overlap("test.en", "mono-web.en.gz", 2, 7)]
    assert found.other_files == ["notes.pdf"]
    assert len(found.warnings) == 2 and not found.errors


def test_every_fault_is_reported_once(folder, capsys):
    (folder / "mono.fr").write_bytes(b"un\n\xe9t\xe9\n")
    (folder / "test.fr").write_text("un\n")
    (folder / "valid.fr").unlink()
    (folder / DICTIONARY).write_text("a b\nc d e\n")
    assert main(["inspect", str(folder), "--json"]) == 1
    printed = capsys.readouterr()
    errors = json.loads(printed.out)["errors"]
    assert len(errors) == printed.err.count("error: ") == 4
    for cause in ("mono.fr:2", "test.en has 200", "valid.en has no translation", "en-fr.txt:2"):
        assert cause in printed.err


@pytest.mark.parametrize(
    ("removed", "least", "expected"),
    [
        ((), 1000, "low_resource"),
        (("dictionary",), 1000, "low_resource:no_dictionary"),
        (("mono",), 1000, "mt"),
        (("train",), 1000, "acp_at"),
        (("train",), 5000, "gloss"),
        (("train", "dictionary"), 1000, "unsupervised"),
    ],
)
def test_the_recommendation_follows_the_files(folder, monkeypatch, removed, least, expected):
    monkeypatch.setattr(inspection, "MIN_MONOLINGUAL", least)
    for path in [path for path in folder.iterdir() if path.name.startswith(removed)]:
        path.unlink()
    advice = inspect(Task.open(folder)).recommendation
    assert advice.config == expected
    if expected != "gloss":
        apply_overrides(config := load_config(expected), shlex.split(advice.command)[3:])
        assert config.data.dir == str(folder)


def test_any_declared_code_and_any_number_of_languages(tmp_path):
    for code in ("en", "kk", "uk", "Kven"):
        (tmp_path / f"mono.{code}").write_text("a b\n")
    assert len(inspect(Task.open(tmp_path, many=True)).texts) == 3
    assert inspect(Task.open(tmp_path, ["en", "Kven"])).recommendation.config == "unsupervised"


def test_memory_does_not_grow_with_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "SAMPLE_LINES", 200)
    (tmp_path / "mono.fr").write_text("un\n")
    (tmp_path / "mono.en").write_text("".join(f"w{i:05} {'a ' * 20}\n" for i in range(40_000)))
    tracemalloc.start()
    found = inspect(Task.open(tmp_path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "mono.en").stat().st_size / 3
    assert found.texts[0].words == 21 * 40_000


def test_inspect_and_report_import_no_jax(sample):
    program = (
        "import sys, bdnmt_jax.commands.report; from bdnmt_jax.main import main;"
        "sys.exit(main(sys.argv[1:]) or 'jax' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, "inspect", sample]).decode()
    assert "mono.en   3,000" in output and "Recommended: low_resource" in output
