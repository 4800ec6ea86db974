"""`bdnmt clean`."""

import argparse
import logging

from bdnmt_jax.commands.streams import transform_lines
from bdnmt_jax.text.cleaning import Cleaner

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    cleaner = Cleaner(flags.language, flags.min_words, flags.max_words)
    # A crawl has stray bytes, which should cost a sentence and not the whole job.
    transform_lines(cleaner.clean, flags.input, flags.output, errors="replace")
    logger.info(cleaner.summary())
