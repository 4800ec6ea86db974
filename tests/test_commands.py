"""The command line and the translator, on a model trained briefly on the sample."""

import dataclasses
import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from bdnmt_jax import Lexicon, Translator, UserError
from bdnmt_jax.config import check
from bdnmt_jax.config_files import apply_overrides, load_config
from bdnmt_jax.decoding import decoder
from bdnmt_jax.evaluation.scores import score
from bdnmt_jax.main import main
from bdnmt_jax.text.lines import read_lines

FIRST, SECOND = "The cat sleeps in the garden.", "My friend buys some carrots."


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained[0])


@pytest.fixture
def translate(trained, tmp_path):
    def run(text, *flags):
        (tmp_path / "in").write_bytes(text.encode())
        files = [f"--input={tmp_path / 'in'}", f"--output={tmp_path / 'out'}"]
        assert main(["translate", str(trained[0]), *files, *flags]) == 0
        return (tmp_path / "out").read_bytes().decode()

    return run


def test_a_moved_model_reproduces_validation_on_other_devices(trained, sample, tmp_path, bdnmt):
    shutil.copytree(trained[0] / "model", tmp_path / "my model")
    status, output, _ = bdnmt(
        *("translate", "my model", "--from=en", "--to=fr", "--beam=1"),
        stdin=(sample / "valid.en").read_text("utf-8"),
        cwd=tmp_path,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "3"},
    )
    records = map(json.loads, read_lines(trained[0] / "metrics.jsonl"))
    best = max(records, key=lambda record: record.get("valid/score", 0))
    scores = score(output.splitlines(), list(read_lines(sample / "valid.fr")), "fr")
    assert status == 0
    assert (scores.bleu, scores.chrf) == (best["valid/en-fr/bleu"], best["valid/en-fr/chrf"])


def test_evaluate_repeats_the_scores_of_the_run(trained, sample, capsys):
    assert main(["evaluate", str(trained[0]), str(sample), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["scores"]["model"]["bleu"] for row in rows] == [
        c.scores["model"].bleu for c in trained[1]
    ]
    assert list(rows[0]["scores"]) == ["model", "gloss", "word by word", "copy"]


def test_translate_repeats_the_translations_of_the_run(trained, translate):
    stored = json.loads((trained[0] / "scores.json").read_text("utf-8"))["tests"][0]["texts"]
    assert translate("\n".join(stored["source"])) == "\n".join([*stored["model"], ""])


def test_lines_in_equal_lines_out(translate, translator):
    first, second = translator.translate([FIRST, SECOND])
    text = f"\ufeff{FIRST}\r\n\n \u200b\n- 12 -\n{FIRST}\u2028 {SECOND}\n{SECOND}"
    assert translate(text) == f"{first}\n\n\n- 12 -\n{first} {second}\n{second}\n"
    assert translate("") == ""


def test_a_long_job_changes_its_search_but_no_translation(translator, sample, monkeypatch):
    lines = (sample / "valid.en").read_text("utf-8").splitlines()[:20]
    expected = translator.translate(lines)
    straggling, search_rows = [], decoder.search_rows

    def recorded(*arguments):
        straggling.append(arguments[-1])
        return search_rows(*arguments)

    monkeypatch.setattr(decoder, "search_rows", recorded)
    monkeypatch.setattr("bdnmt_jax.decoding.translator._LONG_JOB", 0)
    assert translator.translate(lines) == expected
    assert straggling and all(straggling)


def test_a_very_long_line_is_translated_to_its_end(translator):
    line = "the cat sleeps and " * 100 + "my friend sees Qwzx"
    (translation,) = translator.translate([line], "en", beam=1)
    assert "Qwzx" in translation[-120:]
    assert len(translation) > len(line) / 4


def test_the_text_decides_the_direction(translator):
    french = "Le chat dort dans le jardin."
    assert translator.translate([french]) == translator.translate([french], "fr", "en")
    assert translator.translate([FIRST]) == translator.translate([FIRST], target="fr")
    with pytest.raises(UserError, match="It translates en to fr, fr to en"):
        translator.translate([FIRST], "de")


def test_nbest_rows_are_ranked(translate, translator):
    rows = [row.split("\t") for row in translate(f"{FIRST}\n{SECOND}\n", "--nbest=3").splitlines()]
    assert [row[0] for row in rows] == list("111222")
    assert float(rows[0][1]) > float(rows[1][1]) > float(rows[2][1])
    assert [rows[0][2], rows[3][2]] == translator.translate([FIRST, SECOND])


def test_unseen_names_and_numbers_come_through(translator):
    rng = random.Random(0)
    names = ["".join(rng.choices("bcdfgkaeiouλж", k=8)).capitalize() for _ in range(50)]
    numbers = [f"{rng.randrange(10_000, 99_999):,}" for _ in range(50)]
    lines = [f"The cat sleeps in {name}." for name in names]
    lines += [f"My friend buys {number} carrots." for number in numbers]
    for word, translation in zip(names + numbers, translator.translate(lines), strict=True):
        assert translation.count(word) == 1


def test_a_glossary_overrides_the_model(translate, translator, tmp_path):
    (tmp_path / "terms.tsv").write_text("cat\tgreffier\nthe garden\tl'Éden\n", "utf-8")
    output = translate(FIRST, f"--glossary={tmp_path / 'terms.tsv'}")
    assert "greffier" in output
    assert "l'Éden" in output
    (tmp_path / "terms.fr-en.txt").write_text("greffier cat\n")
    assert "greffier" in translate(FIRST, f"--glossary={tmp_path / 'terms.fr-en.txt'}")
    assert translator.translate([FIRST], glossary=Lexicon({})) == translator.translate([FIRST])


def test_gloss_answers_a_line_at_a_time(sample):
    command = [sys.executable, "-m", "bdnmt_jax.main", "gloss", sample, "--to=en"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line, word in (b"Le chat dort.\n", b"cat"), (b"Le chien dort.\n", b"dog"):
            process.stdin.write(line)
            process.stdin.flush()
            assert word in process.stdout.readline()
    assert process.returncode == 0


def test_gloss_reuses_its_fit_until_the_task_changes(task, tmp_path, monkeypatch):
    shutil.copytree(task, folder := tmp_path / "task")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def gloss():
        command = [sys.executable, "-m", "bdnmt_jax.main", "gloss", folder, "--to=fr"]
        result = subprocess.run(command, input=b"The okapi sleeps.", capture_output=True)
        return b"Fitting" in result.stderr, result.stdout

    fitted, first = gloss()
    assert fitted and b"okapi" in first
    assert gloss() == (False, first)
    with (folder / "dictionary.en-fr.txt").open("a") as file:
        file.write("okapi\tgirafon\n")
    assert gloss() == (True, first.replace(b"okapi", b"girafon"))
    (archive,) = (tmp_path / "cache").rglob("phrases.npz")
    archive.write_bytes(archive.read_bytes()[:100])
    assert gloss() == (True, first.replace(b"okapi", b"girafon"))


def test_training_tunes_the_allocator_before_xla_has_threads(tmp_path):
    script = """
import jax._src.xla_bridge as bridge, bdnmt_jax.model.hardware as hardware
hardware.tune_process = lambda: exit(7 + bridge.backends_are_initialized())
from bdnmt_jax.main import main
main(["train"])
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 7


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "bdnmt_jax.main", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--workdir" in result.stdout
    assert not [line for line in result.stderr.splitlines() if line.endswith(" jax")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=nothing"], "one of acp_at"),
        (["--config.minuts=3"], "Did you mean minutes?"),
        (["--config.width=64"], "Did you mean model.width?"),
        (["--config.minutes=soon"], "minutes cannot be 'soon'"),
        (["--config.minutes=-1"], "0 or more"),
        (["--config.model.layout=deep"], "prenorm, xlm"),
        (["--config.stages[0].decay=fast"], "decay cannot be"),
        (["--config.stages[0].decay=(1,0)"], "points like"),
        (["--config.data.dir=nowhere"], "no such folder"),
        (["--config.data.languages=en,de"], "no file for the language 'de'"),
        (["--config.init_from=nowhere"], "does not exist"),
        (["translate", "nowhere"], "neither a run nor a model"),
    ],
)
def test_a_mistake_gives_one_message(arguments, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_output_named_as_compressed_is_compressed(tmp_path):
    (tmp_path / "raw").write_text(f"{FIRST} {SECOND}")
    output = tmp_path / "mono.en.gz"
    assert main(["clean", str(tmp_path / "raw"), "--language=en", f"--output={output}"]) == 0
    assert list(read_lines(output)) == [FIRST, SECOND]


def test_a_model_without_slots_keeps_private_use_characters(trained):
    translator = Translator.load(trained[0])
    translator.card = dataclasses.replace(translator.card, slots="none")
    assert translator.translate(["The cat \ue001 sleeps."], "en", beam=1)[0].count("\ue001") == 1


def test_the_input_is_never_overwritten(trained, tmp_path, capsys):
    (path := tmp_path / "text").write_text(FIRST)
    assert main(["translate", str(trained[0]), f"--input={path}", f"--output={path}"]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert path.read_text() == FIRST


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="Upgrade"):
        Translator.load(tmp_path)


def test_flags_reach_every_kind_of_setting():
    config = load_config("configs/mt.py")
    flags = ["data.languages=en,fr", "stages[0].mix=False", "stages[0].decay=((0,1),(1,0.5))"]
    apply_overrides(config, [*(f"--config.{flag}" for flag in flags), "--config.minutes", "2"])
    check(config)
    assert (config.data.languages, config.minutes) == (("en", "fr"), 2.0)
    assert (config.stages[0].mix, config.stages[0].decay) == (False, ((0, 1), (1, 0.5)))
