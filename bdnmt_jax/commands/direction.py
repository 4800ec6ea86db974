"""`--from` and `--to`, for the commands that work on a task without a model."""

import argparse
import dataclasses

from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError


def open_direction(flags: argparse.Namespace) -> Task:
    """The task, with the source and the target as its languages. Either may be left out."""
    named = [code for code in (flags.source, flags.target) if code]
    task = Task.open(flags.task, named if len(named) == 2 else ())
    if unknown := set(named) - set(task.languages):
        raise UserError(f"{task.folder} has {' and '.join(task.languages)}, not {unknown.pop()}.")
    first, second = task.languages
    if flags.source == second or flags.target == first:
        return dataclasses.replace(task, languages=(second, first))
    return task
