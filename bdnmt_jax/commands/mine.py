"""`bdnmt mine`."""

import argparse
import logging
import sys
from pathlib import Path

from bdnmt_jax.commands.direction import open_direction
from bdnmt_jax.config import base_config, check_values
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.mining.miner import Miner
from bdnmt_jax.model.hardware import tune_process
from bdnmt_jax.text.lines import write_lines

logger = logging.getLogger(__name__)

_INPUTS = ("mono", "dictionary", "train", "valid", "test")


def run(flags: argparse.Namespace) -> None:
    config = base_config()
    given = {key: getattr(flags, key) for key in config.mining}
    config.mining.update({key: value for key, value in given.items() if value is not None})
    check_values(config)
    task = open_direction(flags)
    if flags.output:
        _check_output(flags.output, task)
    tune_process()
    folder = flags.workdir or Path("runs", f"mine-{flags.task.resolve().name}")
    pairs = Miner(config.mining, task, folder).mine(Corpus(flags.corpus, (0, 1)))
    rows = ("\t".join([f"{score:.6f}", *map(str, fields)]) for score, *fields in pairs)
    if flags.output:
        write_lines(flags.output, rows)
    else:
        sys.stdout.writelines(f"{row}\n" for row in rows)
    logger.info("The vectors are in %s. Delete it unless you will mine this text again.", folder)


def _check_output(output: Path, task: Task) -> None:
    """Before the work, which may take hours."""
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise UserError(f"{output} cannot be written. Name a file in a folder that exists.")
    inputs = (path for path in task.files() if path.name.startswith(_INPUTS))
    if output.exists() and any(map(output.samefile, inputs)):
        raise UserError(f"--output would overwrite {output}, of the task. Name another file.")
