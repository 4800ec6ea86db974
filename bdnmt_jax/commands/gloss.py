"""`bdnmt gloss`."""

import argparse

from bdnmt_jax.commands.direction import open_direction
from bdnmt_jax.commands.streams import transform_lines
from bdnmt_jax.data.coverage import checked_lexicons
from bdnmt_jax.data.gloss_cache import cached_glosser
from bdnmt_jax.data.survey import sample_lines
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.segmentation import Segmentation
from bdnmt_jax.text.lines import read_lines


def run(flags: argparse.Namespace) -> None:
    task = open_direction(flags)
    source, target = task.languages
    paths = {code: task.monolingual("mono", code) for code in task.languages}
    lexicons = checked_lexicons(task, {code: read_lines(path) for code, path in paths.items()})
    if not lexicons[0]:
        raise UserError(f"{task.folder} has no dictionary. Add dictionary.{source}-{target}.txt.")
    first, second = (sample_lines(read_lines(path)) for path in paths.values())
    segmentation = Segmentation.fit(lexicons, (first, second))
    corpora = [*map(segmentation.source.split, first)], [*map(segmentation.target.split, second)]
    glosser = cached_glosser(task, segmentation.split_lexicons(lexicons), corpora)
    transform_lines(segmentation.around(glosser.translate), flags.input, flags.output)
