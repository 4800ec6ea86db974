"""Kills, signals and full disks: a rerun always ends as an unbroken run does."""

import functools
import os
import random
import re
import signal

import jax
import numpy as np
import pytest
import trainer

from bdnmt_jax import UserError, train
from bdnmt_jax.config import flatten
from bdnmt_jax.decoding.model_folder import read_arrays
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.signals import noting_signals
from bdnmt_jax.training.steps import Steps, TrainState

SETTINGS = {"evaluation.checkpoint_minutes": 0}  # Saves after every round.


@pytest.fixture(scope="module")
def task(sample, tmp_path_factory):
    return trainer.write_task(sample, tmp_path_factory.mktemp("task"))


@pytest.fixture(scope="module")
def unbroken(task, tmp_path_factory):
    train(trainer.config(task, **SETTINGS), folder := tmp_path_factory.mktemp("unbroken"))
    return folder


def run(task, folder, *fault):
    arguments = *trainer.flags(task, **SETTINGS), f"--workdir={folder}"
    return trainer.run((arguments, functools.partial(*fault) if fault else None, {}))[0]


def assert_same_run(first, second):
    """The kept model, and the last weights and optimiser state, bit for bit."""
    last = f"checkpoints/at/{Checkpoints(first / 'checkpoints/at').progress().rounds}"
    for tree in "model/weights", f"{last}/weights", f"{last}/optimizer":
        arrays = read_arrays(first / tree), read_arrays(second / tree)
        jax.tree.map(np.testing.assert_array_equal, *arrays)
    assert trainer.records(first) == trainer.records(second)


def test_kills_and_a_full_disk_change_nothing(task, unbroken, tmp_path):
    moments = {
        "write_store": ["[.]tokens"],
        "save": ["acp/[.]2[.]draft/optimizer"],
        "_publish": ["rename .*/[.]model[.]draft$", 2],  # With the old one moved aside.
    }
    for function, moment in moments.items():
        status, stack, log = run(task, tmp_path, trainer.kill_at, *moment)
        assert status == -signal.SIGKILL and function in stack.split(), log

    status, _, log = run(task, tmp_path, trainer.fill_disk_after, "at", 2)
    assert status == 1 and "Traceback" not in log, log
    assert re.search("error: .*File too large.*checkpoints intact", log), log
    assert [path.name for path in (tmp_path / "checkpoints/at").iterdir()] == ["1"]

    train(trainer.config(task, **SETTINGS), tmp_path)
    assert_same_run(unbroken, tmp_path)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_TRIALS", 0))))
def test_a_kill_at_a_random_moment_changes_nothing(seed, task, unbroken, tmp_path):
    """Slow, so only with KILL_TRIALS=N. The kill follows a random write by a random time."""
    rng = random.Random(seed)
    writes = [("[.]data[.]draft", 20), ("checkpoints", 150), ("[.]model[.]draft", 35)]
    name, most = writes[seed % len(writes)]
    moment = f"{re.escape(str(tmp_path))}/{name}", rng.randint(1, most), rng.random() ** 4
    status, stack, log = run(task, tmp_path, trainer.kill_at, *moment)
    print("Killed in", stack)
    assert status == -signal.SIGKILL, log
    assert run(task, tmp_path)[0] == 0
    assert_same_run(unbroken, tmp_path)


def test_only_a_second_ctrl_c_acts_at_once():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with noting_signals() as received:
        for number in signal.SIGTERM, signal.SIGTERM, signal.SIGINT:
            signal.raise_signal(number)
        assert len(received) == 3
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_a_checkpoint_amid_skipped_updates_replaces_no_good_one(tmp_path):
    checkpoints, state = Checkpoints(tmp_path), TrainState({"w": np.ones(2)}, [np.ones(2)])
    for rounds, skipped, kept in (1, 0, "1"), (2, 3, "12"), (3, 0, "3"):
        checkpoints.save(state, Progress(rounds=rounds, skipped=skipped))
        assert sorted(path.name for path in tmp_path.iterdir()) == list(kept)


def test_the_three_best_rounds_are_kept_in_order():
    progress = Progress()
    for progress.rounds, score in enumerate([1.0, 5.0, 4.0, 5.0, 2.0], 1):
        progress.rank(score)
    assert (progress.best_rounds, progress.misses) == ([2, 4, 3], 3)


def test_running_out_of_memory_names_the_remedies(task, tmp_path, monkeypatch):
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    monkeypatch.setattr(Steps, "__init__", exhausted)
    with pytest.raises(UserError, match=r"mesh\.remat"):
        train(trainer.config(task), tmp_path)


def test_a_setting_that_is_newer_than_a_run_must_have_its_default(task, tmp_path):
    settings, folder = flatten(trainer.config(task)), RunFolder(tmp_path)
    older = {k: v for k, v in settings.items() if k not in ("seed", "stages[2].patience")}
    with folder.claim(older):
        (checkpoint := folder.checkpoints / "at/1").mkdir(parents=True)
        (checkpoint / "progress.json").touch()
    with pytest.raises(UserError, match="seed was 'absent'"), folder.claim(settings | {"seed": 1}):
        pass
    with folder.claim(settings):
        pass
