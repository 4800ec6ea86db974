"""`bdnmt gloss`."""

import argparse
import logging

from bdnmt_jax.commands.direction import open_direction
from bdnmt_jax.commands.streams import transform_lines
from bdnmt_jax.data.coverage import checked_lexicons
from bdnmt_jax.data.survey import sample_lines
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.fitting import fit_glossers
from bdnmt_jax.lexicon.segmentation import Segmentation
from bdnmt_jax.text.lines import read_lines

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    task = open_direction(flags)
    source, target = task.languages
    paths = {code: task.monolingual("mono", code) for code in task.languages}
    lexicons = checked_lexicons(task, {code: read_lines(path) for code, path in paths.items()})
    if not lexicons[0]:
        raise UserError(f"{task.folder} has no dictionary. Add dictionary.{source}-{target}.txt.")
    first, second = (sample_lines(read_lines(path)) for path in paths.values())
    logger.info("Fitting the dictionary to translate from %s to %s", source, target)
    segmentation = Segmentation.fit(lexicons, (first, second))
    corpora = [*map(segmentation.source.split, first)], [*map(segmentation.target.split, second)]
    glosser, _ = fit_glossers(segmentation.split_lexicons(lexicons), corpora, (source, target))
    transform_lines(segmentation.around(glosser.translate), flags.input, flags.output)
