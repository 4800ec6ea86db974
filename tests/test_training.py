"""Whole runs on the sample, with a model small enough to train in seconds."""

import dataclasses
import os
import shutil
import signal

import jax
import numpy as np
import pytest
from small_runs import mt_stage, records, small, weights

from bdnmt_jax import Translator, UserError, train
from bdnmt_jax.config import stage
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.preparation import prepare
from bdnmt_jax.data.task import Task
from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.training.checkpoints import Checkpoints
from bdnmt_jax.training.loop import StageLoop
from bdnmt_jax.training.objectives import MLM, TLM, AnchoredTraining
from bdnmt_jax.training.plan import Plan
from bdnmt_jax.training.validation import Validation


def script_scores(monkeypatch, *scores):
    remaining = iter(scores)
    monkeypatch.setattr(Validation, "translation", lambda *_: (next(remaining), {}))


def test_a_short_run_beats_word_by_word_in_both_directions(trained):
    folder, comparisons = trained
    assert [(c.source, c.target) for c in comparisons] == [("en", "fr"), ("fr", "en")]
    for comparison in comparisons:
        assert comparison.scores["model"].bleu > comparison.scores["word by word"].bleu + 10
    assert {record["stage"] for record in records(folder)} == {"acp", "gloss", "at"}
    assert b"train/loss" in next((folder / "tensorboard").iterdir()).read_bytes()


def test_a_resumed_run_equals_an_unbroken_one(task, tmp_path, monkeypatch):
    def config():
        masked = [MLM(anchored(0)), TLM(plain(0), plain(1))]
        at = [
            AnchoredTraining(anchored(i), plain(1 - i), share=((0, 1), (1, 2 + i))) for i in (0, 1)
        ]
        settings = {"learning_rate": 1e-2, "warmup": 4, "evaluations": 2}
        stages = stage("a", masked, passes=0.4, **settings), stage("b", at, passes=1.2, **settings)
        config = small(task, "acp_at", stages)
        config.lexicon.update(redraw=True, synonyms=True)
        return config

    train(config(), tmp_path / "unbroken")
    train_round = StageLoop._train

    def interrupted(loop, *arguments):
        train_round(loop, *arguments)
        at = loop.stage.name, loop.progress.rounds
        if at == ("a", 1):
            os.kill(os.getpid(), signal.SIGTERM)  # Saves, then exits.
        if at == ("b", 4) and not crashes:
            crashes.append(at)
            raise KeyboardInterrupt  # Loses the work since the last checkpoint.

    crashes = []
    monkeypatch.setattr(StageLoop, "_train", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(config(), tmp_path / "resumed")
    train(config(), tmp_path / "resumed")

    runs = tmp_path / "unbroken", tmp_path / "resumed"
    jax.tree.map(np.testing.assert_array_equal, *map(weights, runs))
    first, second = (
        [{k: v for k, v in r.items() if "second" not in k} for r in records(run)] for run in runs
    )
    assert first == second


@pytest.fixture(scope="module")
def finished(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    stages = stage("mlm", [MLM(plain(0))], passes=0.5, learning_rate=1e-3), mt_stage(evaluations=0)
    train(config := small(task, stages=stages), folder)
    return config, folder


def test_a_different_config_is_refused_by_name(finished):
    config, folder = finished
    changed = small(config.data.dir, stages=(config.stages[0], mt_stage(evaluations=0, warmup=7)))
    with pytest.raises(UserError, match=r"stages\[1\].warmup was 100 and is now 7"):
        train(changed, folder)


def test_other_folders_and_live_runs_are_left_alone(task, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(UserError, match="not a run"):
        train(small(task), tmp_path)
    assert (tmp_path / "config.json").read_text() == "{}"
    with RunFolder(tmp_path / "live").claim({}), pytest.raises(UserError, match="Another process"):
        train(small(task), tmp_path / "live")


def test_data_is_prepared_again_only_when_it_changes(task, tmp_path):
    folder = shutil.copytree(task, tmp_path / "task")
    arguments = (
        small(folder),
        Task.open(folder),
        [Corpus("mono", (0,)), Corpus("mono", (1,))],
        tmp_path / "data",
    )
    prepare(*arguments)
    written = (tmp_path / "data/inputs.json").stat().st_mtime_ns
    assert len(prepare(*arguments).stores[Corpus("mono", (0,))][0]) == 200
    assert (tmp_path / "data/inputs.json").stat().st_mtime_ns == written
    with (folder / "mono.en").open("a") as file:
        file.write("Something else entirely.\n\n" * 50)
    assert len(prepare(*arguments).stores[Corpus("mono", (0,))][0]) == 250


def test_a_trained_run_is_never_mixed_with_another(finished, task, tmp_path):
    run = shutil.copytree(finished[1], tmp_path / "run")
    config = small(shutil.copytree(task, tmp_path / "task"), stages=finished[0].stages)
    written = (run / "model/model.json").stat().st_mtime_ns
    train(config, run)  # The same files in another place.
    (tmp_path / "task/mono.en").write_text("Something else entirely.\n")
    with pytest.raises(UserError, match=r"the hash of mono\.en was"):
        train(config, run)
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(UserError, match="no checkpoints"):
        train(config, run)
    assert (run / "model/model.json").stat().st_mtime_ns == written


def test_a_trained_run_keeps_its_data_when_a_release_records_more_about_it(finished, tmp_path):
    run = shutil.copytree(finished[1], tmp_path / "run")
    (run / "data/inputs.json").write_text(record := '{"format_version": 1}')
    train(finished[0], run)
    assert (run / "data/inputs.json").read_text() == record


def test_a_useless_dictionary_stops_only_a_config_that_needs_one(task, tmp_path, caplog):
    folder = shutil.copytree(task, tmp_path / "task")
    (folder / "dictionary.en-fr.txt").write_text("quark quark\nzebra zèbre\n", "utf-8")
    with pytest.raises(UserError, match="at least 2% is needed"):
        train(small(folder, "acp_at"), tmp_path / "anchored")
    train(small(folder), tmp_path / "supervised")
    assert "goes on without" in caplog.text


def test_a_corpus_of_paragraphs_is_refused(task, tmp_path):
    for code in "en", "fr":
        (tmp_path / f"train.{code}").write_text(
            (task / f"train.{code}").read_text().replace("\n", " ")
        )
    with pytest.raises(UserError, match="one sentence a line"):
        train(small(tmp_path), tmp_path / "run")


@pytest.mark.parametrize("origin", ["", ":mlm"])
def test_init_from_matches_languages_by_name(origin, finished, task, tmp_path):
    config = small(task, stages=(mt_stage(learning_rate=1e-12, passes=0.1, evaluations=0),))
    config.update(init_from=f"{finished[1]}{origin}", data={"languages": ("fr", "en")})
    train(config, tmp_path)
    checkpoints = Checkpoints(finished[1] / "checkpoints" / (origin[1:] or "mt"))
    progress = checkpoints.progress()
    old, new = checkpoints.params(progress.kept_round, Placement()), weights(tmp_path)
    close = np.testing.assert_allclose
    close(new["embedding"]["tags"], np.asarray(old["embedding"]["tags"])[[2, 3, 0, 1]], atol=1e-6)
    stack = (
        "encoder" if origin else "decoder"
    )  # A decoder that never trained starts as the encoder.
    close(*(p["blocks_0"]["expand"]["kernel"] for p in (new["decoder"], old[stack])), atol=1e-6)


def test_early_stopping_keeps_the_best_checkpoint(task, tmp_path, monkeypatch):
    script_scores(monkeypatch, 1.0, 5.0, 4.0, 5.0, 2.0)
    stages = mt_stage(passes=4, evaluations=100, patience=2), mt_stage("worse", evaluations=1)
    train(small(task, stages=stages), tmp_path)
    checkpoints = Checkpoints(tmp_path / "checkpoints/mt")
    assert sorted(path.name for path in checkpoints.folder.iterdir()) == ["2", "3", "4"]
    best = checkpoints.params(2, Placement())
    jax.tree.map(np.testing.assert_array_equal, weights(tmp_path), best)


def test_a_budget_becomes_a_plan_that_a_larger_budget_extends(task, tmp_path):
    config = small(task, stages=(mt_stage(passes=4, evaluations=0),))
    config.minutes = 0.001
    train(config, tmp_path)
    short = Plan.load(tmp_path / "plan.json").stages["mt"]
    assert short.rounds == short.calibration + 1
    config.minutes = 1000
    train(config, tmp_path)
    longer = Plan.load(tmp_path / "plan.json").stages["mt"]
    assert dataclasses.replace(longer, rounds=short.rounds) == short
    assert records(tmp_path)[-1]["round"] == longer.rounds > short.rounds
    config.minutes = 1
    with pytest.raises(UserError, match="can only grow"):
        train(config, tmp_path)


def test_divergence_stops_the_run(task, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        train(
            small(task, stages=(mt_stage(passes=4, learning_rate=1e38, evaluations=0),)), tmp_path
        )


def test_no_parallel_line_is_needed(task, tmp_path):
    folder = shutil.copytree(
        task, tmp_path / "task", ignore=shutil.ignore_patterns("train*", "valid*")
    )
    train(small(folder, "acp_at"), tmp_path / "run")
    last = records(tmp_path / "run")[-1]
    trips = last["valid/en-fr/round_trip"], last["valid/fr-en/round_trip"]
    assert last["valid/score"] == pytest.approx(np.mean(trips))


def test_a_pretrained_model_says_that_it_cannot_translate(finished, task, tmp_path):
    train(small(task, stages=finished[0].stages[:1]), tmp_path)
    with pytest.raises(UserError, match="only been pretrained"):
        Translator.load(tmp_path)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("dictionary*", "has no dictionary"),
        ("mono.fr", r"mono\.fr is missing"),
        ("valid.fr", r"valid\.fr"),
    ],
)
def test_a_missing_file_is_named_before_any_work(missing, message, task, tmp_path):
    folder = shutil.copytree(task, tmp_path / "task", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(UserError, match=message):
        train(small(folder, "acp_at"), tmp_path / "run")
    assert not (tmp_path / "run").exists()
