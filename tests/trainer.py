"""Runs `bdnmt train` on a tiny `acp_at` in processes of its own, and the faults to give them."""

import itertools
import json
import multiprocessing
import os
import re
import resource
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import buckets
import jax

from bdnmt_jax.config_files import apply_overrides, load_config
from bdnmt_jax.main import main
from bdnmt_jax.model.hardware import tune_process
from bdnmt_jax.training.loop import StageLoop

SETTINGS = {
    **{"data.max_length": 40, "tokenizer.size": 512, "evaluation.lines": 7, "evaluation.beam": 1},
    **{"model.width": 64, "model.encoder_layers": 1, "model.decoder_layers": 1},
    **{"model.precision": "float32", "batch.tokens": 320, "batch.round_updates": 3},
    **{"optimizer.name": "adamw", "batch.shards": 2, "batch.decode_tokens": 128},
    **{"stages[0].passes": 0.2, "stages[1].passes": 0.2, "stages[2].passes": 1},
    **{"stages[0].evaluations": 1, "stages[2].evaluations": 2},
}


def write_task(sample, folder):
    """The sample's first lines."""
    for path in sample.iterdir():
        keep = {"mono": 200, "train": 0, "valid": 7, "test": 1}.get(path.name.split(".")[0])
        if lines := path.read_bytes().splitlines(keepends=True)[:keep]:
            (folder / path.name).write_bytes(b"".join(lines))
    return folder


def flags(task, **changes):
    settings = SETTINGS | {"data.dir": task} | changes
    return [f"--config.{key}={value}" for key, value in settings.items()]


def config(task, **changes):
    apply_overrides(settings := load_config("acp_at"), flags(task, **changes))
    return settings


def run(*jobs):
    """Runs (arguments, fault, environment) jobs together. Returns each's status, output and log.

    They are forked from a process that has only imported the package, which saves seconds each.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["bdnmt_jax.commands.train"])
    tune_process()
    compiled = jax.config.values["jax_compilation_cache_dir"]
    with tempfile.TemporaryDirectory() as folder:
        files = [[Path(folder, f"{i}.{stream}") for stream in (1, 2)] for i in range(len(jobs))]
        processes = [
            context.Process(target=_train, args=(*job, streams, compiled))
            for job, streams in zip(jobs, files, strict=True)
        ]
        try:
            for process in processes:
                process.start()
            for process in processes:
                process.join(timeout=900)
        finally:
            for process in processes:
                process.kill()
        return [
            (process.exitcode, *(file.read_text() for file in streams))
            for process, streams in zip(processes, files, strict=True)
        ]


def _train(arguments, fault, environment, streams, compiled):
    for number, file in enumerate(streams, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), number)
    os.environ.update(environment)
    jax.config.update("jax_compilation_cache_dir", compiled)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    buckets.install()
    if fault:
        fault()
    try:
        sys.exit(main(["train", *arguments]))
    finally:
        jax.distributed.shutdown()  # A forked process skips the exit handler that does this.


def records(run):
    """Those of its metrics file, without the times."""
    lines = (run / "metrics.jsonl").read_text().splitlines()
    return [{k: v for k, v in json.loads(line).items() if "second" not in k} for line in lines]


def after_round(stage, number, action):
    train = StageLoop._train

    def train_then_act(loop, *arguments):
        train(loop, *arguments)
        if (loop.stage.name, loop.progress.rounds) == (stage, number):
            action()

    StageLoop._train = train_then_act


def signal_after(stage, number, received):
    """Late too, so that other processes have to wait."""
    after_round(stage, number, lambda: time.sleep(1) or signal.raise_signal(received))


def fill_disk_after(stage, number):
    """From then on, no file can grow beyond 50 kB."""
    after_round(stage, number, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))


def kill_at(pattern, count=1, delay=0.0):
    """`kill -9`, `delay` seconds after the `count`th change to a matching file. Prints where."""
    changes = itertools.count(1)

    def kill():
        stack = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident])
        print(*(frame.name for frame in stack if "bdnmt_jax" in frame.filename), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changing = writes or event in ("os.rename", "os.mkdir", "shutil.rmtree")
        if changing and re.search(pattern, f"{event} {arguments[0]}") and next(changes) == count:
            threading.Timer(delay, kill).start() if delay else kill()

    sys.addaudithook(watch)
