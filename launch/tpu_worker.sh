#!/usr/bin/env bash
# What tpu.sh runs on the workers. The trainer holds `lock` for as long as it lives.
set -euo pipefail
mkdir -p ~/bdnmt
cd ~/bdnmt

is_running() { ! flock --shared --nonblock lock true; }

case $1 in
install)
    rm -rf source
    mkdir source
    tar -xzf ~/bdnmt.tar.gz -C source
    # The TPU images come with a Python that is too old.
    python3 -m pip install --quiet --user uv
    python3 -m uv venv --quiet --allow-existing --python=3.12 venv
    python3 -m uv pip install --quiet --python=venv --reinstall-package=bdnmt_jax './source[tpu]'
    ;;
start)
    shift
    exec 9>lock
    flock --wait 300 9 # The last attempt may still be shutting down.
    rm -f status
    (
        # The trainer outlives the SSH connection, and does not ignore SIGINT.
        trap '' HUP
        set -m +e
        env --chdir=source ../venv/bin/bdnmt train "$@" --coordinator=auto &
        echo $! >pid
        wait $!
        echo $? >status
    ) </dev/null >log 2>&1 &
    ;;
status)
    if is_running; then echo running; else cat status 2>/dev/null || echo none; fi
    ;;
follow)
    flock --shared lock true &
    tail --lines=+1 --follow --sleep-interval=0.2 --pid=$! log
    ;;
tail)
    tail --lines=10 log
    ;;
stop)
    if is_running; then kill -INT "$(<pid)"; fi
    ;;
esac
