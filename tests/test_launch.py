"""The launch scripts, against stand-ins for gcloud, Slurm, the installer and the trainer."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parents[1] / "launch"
AWKWARD = ["--workdir=gs://bucket/my 'run'", '$(exit 1) "$HOME" `x`; *', "", "two\nlines é"]

# Records its arguments, then follows the next line of `plan`.
TRAINER = r"""
printf '%s\0' "$@" "gpu=${CUDA_VISIBLE_DEVICES-}" >"$(mktemp "$STAGE/calls/XXXXXX")"
echo started >>"$STAGE/starts$WORKER"
eval "$(sed -n "$(wc -l <"$STAGE/starts$WORKER"){p;q};\$p" "$STAGE/plan")"
"""
WAIT = "echo ready; for _ in {1..300}; do sleep 0.1; done"

STAND_INS = {
    "bdnmt": TRAINER,
    "sbatch": 'while [[ $1 == --* ]]; do shift; done; SLURM_JOB_ID=7 exec bash "$@"',
    "srun": 'echo $$ >"$STAGE/task"; exec "$@"',
    "scancel": 'kill -s "${1#--signal=}" "$(<"$STAGE/task")"',
    "scontrol": 'echo "scontrol $*"',
    "python3": 'mkdir -p venv/bin; ln -sf "$STAGE/bin/bdnmt" venv/bin',
    # A TPU with two workers, whose homes are folders.
    "gcloud": r"""
        cd "$STAGE"; shift 3
        echo "$1" >>gcloud
        if [[ -e fail-$1 ]]; then rm "fail-$1"; exit 1; fi
        case $1 in
        list) echo "pod-2 READY"; if [[ -e state ]]; then echo "pod $(<state)"; fi ;;
        create) mkdir worker0 worker1 && echo READY >state ;;
        delete) rm -r state worker0 worker1 ;;
        scp) cp "$2" "$3" worker0 && cp "$2" "$3" worker1 ;;
        ssh) for WORKER in $([[ $3 == --worker=all ]] && echo 1 0 || echo 0); do
                (cd "worker$WORKER" && HOME=$PWD bash -c "${4#--command=}") || exit
            done ;;
        esac
    """,
}


class Stage:
    """A folder of stand-ins, which come first on the path, and of what they record."""

    def __init__(self, folder):
        self.folder = folder
        for name in "bin", "calls":
            (folder / name).mkdir()
        for name, body in STAND_INS.items():
            (folder / "bin" / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
            (folder / "bin" / name).chmod(0o755)
            # Where the folder forbids execution, a shell would go on to the real program.
            assert os.access(folder / "bin" / name, os.X_OK)

    def plan(self, *lines):
        (self.folder / "plan").write_text("\n".join(lines) + "\n")

    def start(self, *command, **settings):
        environment = {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            **{"STAGE": str(self.folder), "WORKER": "", "HOME": str(self.folder)},
            **{"TPU_NAME": "pod", "TPU_ZONE": "z", "TPU_TYPE": "t", "TPU_VERSION": "v"},
            **{"TPU_PAUSE": "0", **settings},
        }
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, *command, **settings):
        return finish(self.start(*command, **settings))

    def calls(self):
        paths = (self.folder / "calls").iterdir()
        return sorted(path.read_text("utf-8").split("\0")[:-1] for path in paths)

    def changes(self):
        """What was done to the TPU itself."""
        verbs = (self.folder / "gcloud").read_text().split()
        return [verb for verb in verbs if verb in ("create", "delete")]


def finish(process):
    output = process.communicate(timeout=60)[0]
    return process.returncode, output


@pytest.fixture(autouse=True)
def _interruptible():
    """A background job ignores Ctrl-C, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


@pytest.mark.parametrize(("tasks", "extra"), [("1", []), ("8", ["--coordinator=auto"])])
def test_slurm_passes_arguments_and_status(stage, tasks, extra):
    stage.plan("exit 3")
    assert (
        stage.run("sbatch", "--gpus=8", LAUNCH / "slurm.sh", *AWKWARD, SLURM_NTASKS=tasks)[0] == 3
    )
    assert stage.calls() == [["train", *AWKWARD, *extra, "gpu="]]


@pytest.mark.parametrize(("status", "after"), [(143, "scontrol requeue 7\n"), (0, ""), (1, "")])
def test_slurm_requeues_only_a_run_that_saved_at_the_time_limit(stage, status, after):
    stage.plan(f"trap 'sleep 0.2; echo saved; exit {status}' TERM; {WAIT}")
    job = stage.start("sbatch", LAUNCH / "slurm.sh")
    assert job.stdout.readline() == "ready\n"
    job.send_signal(signal.SIGUSR1)
    assert finish(job) == (0 if after else status, "saved\n" + after)


def test_slurm_does_not_requeue_a_cancelled_job(stage):
    stage.plan(f"trap 'sleep 0.2; echo saved; exit 143' TERM; {WAIT}")
    job = stage.start("sbatch", LAUNCH / "slurm.sh")
    assert job.stdout.readline() == "ready\n"
    job.terminate()
    stage.run("scancel", "--signal=TERM")
    assert finish(job) == (143, "saved\n")


def test_local_processes_get_a_rank_and_a_gpu_each(stage):
    stage.plan("[[ ${*: -1} == --rank=0 ]] || exit 3")
    assert (
        stage.run(LAUNCH / "local.sh", "2", *AWKWARD, CUDA_VISIBLE_DEVICES="4,6", PORT="9")[0] == 3
    )
    common = ["train", *AWKWARD, "--coordinator=127.0.0.1:9", "--processes=2"]
    assert stage.calls() == [[*common, "--rank=0", "gpu=4"], [*common, "--rank=1", "gpu=6"]]


def test_local_waits_for_every_process_to_save(stage):
    stage.plan(f"trap 'sleep 0.2; echo saved; exit 143' TERM; {WAIT}")
    job = stage.start(LAUNCH / "local.sh", "2")
    assert [job.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    job.terminate()
    assert finish(job) == (143, "saved\n" * 2)


@pytest.mark.parametrize(
    "command",
    [["local.sh"], ["local.sh", "3"], ["tpu.sh"], ["tpu.sh", "train", "--workdir=runs/a"]],
)
def test_a_mistake_starts_nothing(stage, command):
    assert stage.run(LAUNCH / command[0], *command[1:], CUDA_VISIBLE_DEVICES="0,1")[0] == 2
    assert not stage.calls() and not (stage.folder / "gcloud").exists()


def test_a_tpu_is_created_reused_and_deleted(stage):
    stage.plan("test -f configs/acp_at.py && echo first", "echo second; exit 1")
    assert stage.run(LAUNCH / "tpu.sh", "train", *AWKWARD) == (0, "first\n")
    assert stage.run(LAUNCH / "tpu.sh", "train", *AWKWARD) == (1, "second\n")
    assert stage.calls() == [["train", *AWKWARD, "--coordinator=auto", "gpu="]] * 4
    assert stage.run(LAUNCH / "tpu.sh", "logs") == (0, "second\n")
    assert stage.run(LAUNCH / "tpu.sh", "delete")[0] == 0
    assert stage.changes() == ["create", "delete"]


def test_a_tpu_run_resumes_after_sigterm_preemption_and_lack_of_capacity(stage):
    preempt = 'touch "$STAGE/fail-create"; echo PREEMPTED >"$STAGE/state"; exit 1'
    stage.plan("exit 143", f"((WORKER)) || {{ {preempt}; }}", "echo finished")
    assert stage.run(LAUNCH / "tpu.sh", "train", *AWKWARD) == (0, "finished\n")
    assert stage.changes() == ["create", "delete", "create", "create"]


def test_a_tpu_run_outlives_its_connection_and_stops_on_request(stage):
    stage.plan(f"trap 'echo saved; exit 130' INT; {WAIT}")
    first = stage.start(LAUNCH / "tpu.sh", "train", *AWKWARD)
    assert first.stdout.readline() == "ready\n"
    first.terminate()
    second = stage.start(LAUNCH / "tpu.sh", "train", *AWKWARD)
    assert second.stdout.readline() == "ready\n"
    assert stage.run(LAUNCH / "tpu.sh", "stop")[0] == 0
    assert finish(second) == (130, "saved\n")
    finish(first)
    assert len(stage.calls()) == 2


def test_a_tpu_that_cannot_be_created_is_an_error(stage):
    (stage.folder / "fail-create").touch()
    assert stage.run(LAUNCH / "tpu.sh", "train", *AWKWARD)[0] == 1
    assert stage.changes() == ["create"]


def test_a_dry_run_only_prints_the_commands(stage):
    status, script = stage.run(LAUNCH / "tpu.sh", "--dry-run", "train", *AWKWARD, TPU_SPOT="1")
    assert status == 0 and not (stage.folder / "gcloud").exists()
    assert [line.split()[4] for line in script.splitlines()] == ["create", "scp"] + ["ssh"] * 3
    assert "--spot" in script
