"""`bdnmt report`."""

import argparse
import logging
import sys
from pathlib import Path

from bdnmt_jax.evaluation.report import render

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    page = render(flags.runs)
    if flags.output or sys.stdout.isatty():
        path = flags.output or Path("report.html")
        path.write_text(page, "utf-8")
        logger.info("Open %s in a browser", path)
    else:
        print(page)
