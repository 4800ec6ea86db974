"""Checks, before any work, that a task has what a config needs."""

import logging
from typing import NamedTuple

from ml_collections import ConfigDict

from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import read_pairs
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
    made = any(corpus.glossed or corpus.pseudo for corpus in corpora)
    if not dictionaries and (made or any(view.anchored for view in views)):
        raise UserError(
            f"{task.folder} has no dictionary, and this config needs one. "
            f"Add dictionary.{source}-{target}.txt, with a word and its translation on each line."
        )

    test_lines = 0
    for direction in stage_directions(config.stages[-1]):
        codes = [task.languages[view.language] for view in direction]
        valid = [VALID] if task.has_parallel(VALID, *codes) else []
        for name in valid + task.test_sets(*codes):
            used.update(paths := task.parallel(name, *codes))
            # Reading them now finds a fault in them before the training, not after.
            if not (lines := sum(map(all, read_pairs(*paths)))):
                raise UserError(f"{paths[0]} and {paths[1]} have no text. Fill or remove them.")
            test_lines += lines * (name != VALID)
    if unused := [path.name for path in task.files() if path not in used]:
        logger.info("Left unused: %s", ", ".join(unused))
    return Inputs(corpora, test_lines)
