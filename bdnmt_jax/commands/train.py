"""`bdnmt train`."""

import argparse
import logging
import os
import re
import sys
from pathlib import Path

import jax

from bdnmt_jax.config_files import apply_overrides, load_config
from bdnmt_jax.errors import UserError
from bdnmt_jax.model import hosts
from bdnmt_jax.model.hardware import tune_process
from bdnmt_jax.training.run import prepare_run, train
from bdnmt_jax.training.signals import Stopped

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    config = load_config(flags.config)
    apply_overrides(config, flags.overrides)
    preset = config.data.preset and "-".join([config.data.preset, *config.data.languages])
    workdir = flags.workdir or _default_workdir(flags.config, config.data.dir or preset)
    if flags.prepare_only:
        prepare_run(config, workdir)
        return
    _hide_echoes_of_a_failed_save()
    tune_process()  # Joining starts XLA's threads, which would miss the allocator's settings.
    hosts.join(flags.coordinator, flags.processes, flags.rank)
    if not hosts.is_leader():
        logging.getLogger("bdnmt_jax").setLevel(logging.ERROR)
    try:
        comparisons = train(config, workdir)
    except Stopped as stopped:
        raise SystemExit(128 + stopped.number) from None  # As a shell reports that signal.
    except Exception as error:  # A broken connection is reported under several classes.
        if jax.process_count() == 1 or isinstance(error, UserError | OSError):
            raise
        logger.exception("error: This process failed, or lost contact with another one.")
        os._exit(1)  # On a normal exit, JAX would wait for the others.
    for comparison in comparisons if hosts.is_leader() else ():
        print(comparison.report(), end="\n\n")


def _hide_echoes_of_a_failed_save() -> None:
    """Each of Orbax's threads, and each write still under way, would print a traceback."""
    logging.getLogger("absl").addFilter(lambda record: not record.exc_info)
    report = sys.unraisablehook

    def report_others(ignored: "sys.UnraisableHookArgs") -> None:
        if str(ignored.exc_value) != "Event loop is closed":
            report(ignored)

    sys.unraisablehook = report_others


def _default_workdir(config: str, task: str) -> Path:
    """Such as `runs/thesis-mt-small-captions`."""
    name = Path(config).name if ".py" in config and not config.startswith("configs/") else config
    name = re.sub(r"[/:]", "-", re.sub(r"^configs/|\.py\b", "", name))
    return Path("runs", f"{name}-{Path(task).resolve().name if task else 'sample'}")
