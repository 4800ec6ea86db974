"""The Slurm script, against stand-ins for the programs that it calls."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "launch" / "slurm.sh"


@pytest.fixture
def launch(tmp_path):
    def start(trainer, *arguments):
        for name, body in {"bdnmt": trainer, "scontrol": 'echo "scontrol $*"'}.items():
            (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
            (tmp_path / name).chmod(0o755)
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
        command = ["bash", SCRIPT, *arguments]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def test_arguments_and_exit_status_pass_through(launch):
    job = launch('printf "%s\\n" "$@"; exit 3', "--workdir=my 'run'", "$HOME")
    assert job.communicate(timeout=20)[0].splitlines() == ["train", "--workdir=my 'run'", "$HOME"]
    assert job.returncode == 3


def test_the_time_limit_saves_and_requeues(launch):
    wait = "for _ in {1..200}; do sleep 0.1; done"
    job = launch(f"trap 'echo saved; exit 130' TERM; sleep 0.3; echo ready; {wait}")
    assert job.stdout.readline() == "ready\n"
    job.send_signal(signal.SIGUSR1)
    assert job.communicate(timeout=20)[0] == "saved\nscontrol requeue 7\n"
