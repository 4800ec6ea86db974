"""Checks, before any work, that a task has what a config needs."""

import logging
from typing import NamedTuple

from ml_collections import ConfigDict

from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.learning import needs_dictionary
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.training.context import stage_directions
from bdnmt_jax.training.validation import VALID

logger = logging.getLogger(__name__)


class Inputs(NamedTuple):
    corpora: list[Corpus]
    test_lines: int  # Over all test sets and directions.


def check_inputs(config: ConfigDict, task: Task) -> Inputs:
    """Also says which files the run leaves unused, and what it cannot measure."""
    objectives = [objective for stage in config.stages for objective in stage.objectives]
    views = [view for objective in objectives for view in objective.views]
    if (needed := max(view.language for view in views) + 1) > len(task.languages):
        raise UserError(f"The config needs {needed} languages. Name them in data.languages.")
    corpora = list(dict.fromkeys(objective.text for objective in objectives))
    used = {path for corpus in corpora for path in corpus.paths(task)}

    source, target = task.languages[:2]
    used.update(dictionaries := task.dictionary_files(source, target, config.data.dictionaries))
    if not dictionaries and needs_dictionary(config):
        raise UserError(
            f"{task.folder} has no dictionary, and this config needs one. "
            f"Add dictionary.{source}-{target}.txt, with a word and its translation on each line."
        )

    test_lines = 0
    for direction in stage_directions(config.stages[-1]):
        codes = [task.languages[view.language] for view in direction]
        valid = [VALID] if task.has_parallel(VALID, *codes) else []
        for name in valid + task.test_sets(*codes):
            used.update(task.parallel(name, *codes))
            # Reading them now finds a fault in them before the training, not after.
            test_lines += len(task.references(name, *codes)) * (name != VALID)
    if any(stage.evaluations and not stage_directions(stage) for stage in config.stages):
        used.update(path for path in task.files() if path.name.startswith(f"{VALID}."))
    if unused := [path.name for path in task.files() if path not in used]:
        logger.info("Left unused: %s", ", ".join(unused))
    return Inputs(corpora, test_lines)
