"""Several processes. They meet on loopback, with cluster detection off."""

import dataclasses
import functools
import shutil
import signal
import socket
import types

import buckets
import jax
import numpy as np
import pytest
import trainer

from bdnmt_jax import Translator, UserError, train
from bdnmt_jax.bucket import Mirror
from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.task import Task
from bdnmt_jax.model import hosts
from bdnmt_jax.model.hardware import tune_process
from bdnmt_jax.run_folder import RunFolder
from bdnmt_jax.training.checkpoints import Checkpoints
from bdnmt_jax.training.inputs import check_inputs
from bdnmt_jax.training.plan import Plan, StagePlan
from bdnmt_jax.training.rounds import Rounds
from bdnmt_jax.training.run import prepare_run

# A budget this short makes the last stage time four rounds and then train one more.
RECIPE = {"minutes": 0.001}
# The middle stage learns nothing, so it stops early, at its second evaluation.
RECIPE |= {f"stages[1].{key}": value for key, value in [("patience", 1), ("evaluations", 9)]}
RECIPE |= {"stages[1].learning_rate": 1e-20, "stages[1].passes": 0.3}
MESH = {"mesh.fsdp": 2, "mesh.remat": True}
TASK, RUN = "gs://bucket/task", "gs://bucket/a run"


@pytest.fixture(scope="module")
def task(sample, tmp_path_factory):
    return trainer.write_task(sample, tmp_path_factory.mktemp("task"))


def run_pair(folder, fault=None):
    """Two hosts that share nothing but the buckets in `folder`. The second has the fault."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    shared = *trainer.flags(TASK, **RECIPE, **MESH), f"--workdir={RUN}", f"--coordinator={address}"

    def job(rank):
        environment = {"BUCKETS": str(folder), "XDG_CACHE_HOME": f"{folder}-host-{rank}"}
        return [*shared, "--processes=2", f"--rank={rank}"], fault if rank else None, environment

    return trainer.run(job(0), job(1))


def use_buckets(monkeypatch, folder):
    buckets.install()
    tune_process()  # So that compiled programs stay in the cache that all tests share.
    monkeypatch.setenv("BUCKETS", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", f"{folder}-host")


def download():
    (mirror := Mirror(RUN, "tests")).pull(lambda _: True)
    return mirror.local


@pytest.fixture(scope="module")
def preempted(task, tmp_path_factory):
    """The buckets after two processes reached the last stage, where one got SIGTERM."""
    folder = tmp_path_factory.mktemp("buckets")
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_buckets(monkeypatch, folder)
        for path in task.iterdir():
            buckets.Buckets().put_file(path, f"bucket/task/{path.name}")
        prepare_run(trainer.config(TASK), RUN)
    results = run_pair(folder, functools.partial(trainer.signal_after, "at", 1, signal.SIGTERM))
    assert [status for status, _, _ in results] == [143, 143], results
    assert "Preparing" not in results[0][2]
    return folder


@pytest.fixture(scope="module")
def finished(preempted, tmp_path_factory):
    """A copy of that run after two processes finished it, and what each printed."""
    folder = shutil.copytree(preempted, tmp_path_factory.mktemp("finished") / "buckets")
    results = run_pair(folder)
    assert [status for status, _, _ in results] == [0, 0], results
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_buckets(monkeypatch, folder)
        return download(), [output for _, output, _ in results]


def assert_same_training(first, second):
    for ours, theirs in zip(first, second, strict=True):
        assert ours.keys() == theirs.keys()
        assert ours["stage"] == theirs["stage"]
        keys = [key for key in ours if key.startswith(("train/", "step"))]
        assert [ours[k] for k in keys] == pytest.approx([theirs[k] for k in keys], rel=1e-5)


def test_two_processes_equal_one(finished, task, tmp_path):
    run, outputs = finished
    assert ["BLEU" in output for output in outputs] == [True, False]
    stages = Plan.load(run / "plan.json").stages
    assert stages["at"].calibration
    assert Checkpoints(run / "checkpoints/gloss").progress().rounds == 2 < stages["gloss"].rounds
    prepare_run(config := trainer.config(task, **RECIPE), tmp_path)
    shutil.copy(run / "plan.json", tmp_path)
    train(config, tmp_path)
    assert {record["stage"] for record in trainer.records(run)} == {"acp", "gloss", "at"}
    assert_same_training(trainer.records(run), trainer.records(tmp_path))


def test_one_process_resumes_what_two_began(preempted, finished, tmp_path, monkeypatch):
    use_buckets(monkeypatch, shutil.copytree(preempted, tmp_path / "buckets"))
    train(trainer.config(TASK, **RECIPE), RUN)
    assert_same_training(trainer.records(finished[0]), trainer.records(download()))
    assert len(Translator.load(RUN).translate(["The dog sleeps."], "en", "fr", beam=1)) == 1


def test_a_process_does_not_outlive_its_peer(preempted, tmp_path):
    folder = shutil.copytree(preempted, tmp_path / "buckets")
    kill = functools.partial(trainer.signal_after, "at", 2, signal.SIGKILL)
    leader, other = run_pair(folder, kill)
    assert other[0] == -signal.SIGKILL
    assert leader[0] == 1 and "lost contact" in leader[2], leader[2]


@pytest.fixture(scope="module")
def rounds(finished, task):
    """Of a stage whose two objectives have updates of their own, in four shards of three rows."""
    config, run = trainer.config(task, **{"stages[1].mix": False}), RunFolder(finished[0])
    corpora = check_inputs(config, Task.open(task)).corpora
    plan = dataclasses.replace(Plan.load(run.plan), rows=12, shards=4)
    prepared = Prepared.open(run.data, ("en", "fr"), corpora)
    return Rounds(config, config.stages[1], prepared, plan, None)


def first_round(rounds, monkeypatch, rank, count, largest):
    """As one of `count` processes makes it."""
    view = types.SimpleNamespace(process_index=lambda: rank, process_count=lambda: count)
    view.tree = jax.tree
    monkeypatch.setattr("bdnmt_jax.training.rounds.jax", view)
    monkeypatch.setattr(hosts, "largest", largest)
    return next(dataclasses.replace(rounds).iterate(0, StagePlan(1)))


@pytest.mark.parametrize("count", [2, 3, 4, 5, 8])
def test_any_number_of_processes_makes_the_same_batches(count, rounds, monkeypatch):
    sizes = []
    whole = first_round(rounds, monkeypatch, 0, 1, lambda own: sizes.append(own) or own)
    parts = [first_round(rounds, monkeypatch, r, count, lambda _: sizes[0]) for r in range(count)]
    joined = jax.tree.map(lambda *x: np.concatenate(x, axis=1), *(part.updates for part in parts))
    assert all(part[1:] == whole[1:] for part in parts)
    for ours, expected in zip(*map(jax.tree.leaves, (joined, whole.updates)), strict=True):
        np.testing.assert_array_equal(ours[:, :12], expected)
        assert not ours[:, 12:].any()


def test_a_process_reads_no_more_in_a_larger_pod(rounds, monkeypatch):
    def examples(count):
        plan = dataclasses.replace(rounds.plan, rows=8 * count, shards=count)
        pod = dataclasses.replace(rounds, plan=plan)
        return first_round(pod, monkeypatch, count - 1, count, lambda own: own).examples

    assert examples(64) == pytest.approx(examples(1), abs=4)


@pytest.mark.parametrize(
    "arguments",
    [(None, 2, 0), ("127.0.0.1", 2, 0), ("127.0.0.1:1", None, None), ("127.0.0.1:1", 2, 2)],
)
def test_a_wrong_way_to_meet_is_refused(arguments, monkeypatch):
    monkeypatch.delattr(jax.distributed, "initialize")
    with pytest.raises(UserError, match="HOST:PORT"):
        hosts.join(*arguments)


def test_only_auto_looks_for_a_cluster(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: calls.append(options))
    for arguments in (None,), ("127.0.0.1:1", 2, 0), ("auto",):
        hosts.join(*arguments)
    assert [call["cluster_detection_method"] for call in calls] == ["deactivate", None]
