"""`gs://` folders, against a stand-in."""

import itertools
import shutil
from pathlib import Path

import buckets
import pytest

from bdnmt_jax import UserError
from bdnmt_jax.bucket import Mirror, local_copy
from bdnmt_jax.run_folder import RunFolder, replacing

RUN = "gs://bucket/run"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    buckets.install()
    (tmp_path / "buckets").mkdir()
    monkeypatch.setenv("BUCKETS", str(tmp_path / "buckets"))
    return buckets.Buckets()


@pytest.fixture(autouse=True)
def new_host(tmp_path, monkeypatch):
    """Calling it moves the test to a host with an empty cache."""
    numbers = itertools.count()

    def move():
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / f"host-{next(numbers)}"))

    move()
    return move


def contents(folder):
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_a_copy_follows_the_bucket_and_fetches_only_changes(files, monkeypatch):
    for name in "task/a", "task/b", "task/c", "task/inner/d", "task-2/e":
        files.pipe_file(f"bucket/{name}", b"old")
    assert contents(local_copy(Path("gs://bucket/task/"))) == dict.fromkeys("abc", "old")
    files.rm_file("bucket/task/a")
    files.pipe_file("bucket/task/b", b"newer")
    fetched, read = [], buckets.Buckets.cat_file
    monkeypatch.setattr(buckets.Buckets, "cat_file", lambda *x: fetched.append(x[1]) or read(*x))
    assert contents(local_copy(Path("gs://bucket/task"))) == {"b": "newer", "c": "old"}
    assert fetched == ["bucket/task/b"]
    with pytest.raises(UserError, match="gs://bucket/typo has none"):
        local_copy(Path("gs://bucket/typo"))


def test_an_objects_name_cannot_lead_out_of_the_copy(files):
    for name in "good", "../up", "a/../../up", "/root", "folder/":
        files.pipe_file(f"bucket/task/{name}", b"x")
    assert Mirror("gs://bucket/task", "tests").pull(lambda _: True) == 1


def save(run, number):
    """A checkpoint in place of the one before, and a model in place of the one before."""
    for folder, record in (f"checkpoints/a/{number}", "progress.json"), ("model", "model.json"):
        with replacing(run.path / folder) as draft:
            for name in record, "array", "weights":
                (draft / name).write_text(str(number) * number)
    shutil.rmtree(run.checkpoints / f"a/{number - 1}", ignore_errors=True)
    run.commit()


def test_a_push_that_stops_anywhere_leaves_a_whole_checkpoint(files, new_host, monkeypatch):
    def failing(method):
        def call(self, path, *others):
            if not path.endswith(".lease") and next(calls) >= allowed:
                raise ConnectionError("no route")
            return method(self, path, *others)

        return call

    monkeypatch.setattr("bdnmt_jax.bucket.RENEWAL_SECONDS", 0.05)
    for allowed in range(10):
        url, calls = f"{RUN}-{allowed}", itertools.count()
        with (run := RunFolder.at(url)).claim({}), pytest.MonkeyPatch.context() as patch:
            save(run, 1)
            for name in "put_file", "rm_file":
                patch.setattr(buckets.Buckets, name, failing(getattr(buckets.Buckets, name)))
            with pytest.raises(UserError, match="no route"):
                save(run, 2)
        new_host()
        with (run := RunFolder.at(url)).claim({}):
            assert run.has_trained()
            for record in [*run.path.rglob("progress.json"), *run.path.rglob("model.json")]:
                assert list(contents(record.parent).values()) == [record.read_text()] * 3


def test_a_live_run_keeps_others_out_and_a_dead_one_does_not(files, new_host):
    with RunFolder.at(RUN).claim({}):
        new_host()
        with pytest.raises(UserError, match="Another process"), RunFolder.at(RUN).claim({}):
            pass
    files.pipe_file("bucket/run/.lease", b"of a process that was killed")
    with RunFolder.at(RUN).claim({}):
        pass


def test_a_run_that_lost_its_lease_writes_nothing(files, monkeypatch):
    monkeypatch.setattr("bdnmt_jax.bucket.RENEWAL_SECONDS", 2)
    with (run := RunFolder.at(RUN)).claim({}):
        files.pipe_file("bucket/run/.lease", b"of another process")
        with pytest.raises(UserError, match="taken over"):
            save(run, 1)
    assert run.mirror.names() == ["config.json"]
    assert files.cat_file("bucket/run/.lease") == b"of another process"


def test_other_files_in_a_bucket_are_left_alone(files):
    files.pipe_file("bucket/photos/data/cat.jpg", b"x")
    with pytest.raises(UserError, match="gs://bucket/photos is not a run"):
        RunFolder.at("gs://bucket/photos").claim({}).__enter__()
    with (run := RunFolder.at(RUN)).claim({}):
        files.pipe_file("bucket/run/notes.txt", b"x")
        save(run, 1)
    assert "notes.txt" in run.mirror.names()


def test_a_run_deleted_from_the_bucket_starts_afresh(files):
    with (run := RunFolder.at(RUN)).claim({"seed": 0}):
        save(run, 1)
    for name in files.find("bucket/run", detail=True):
        files.rm_file(name)
    with run.claim({"seed": 1}):
        assert list(contents(run.path)) == ["config.json"]
