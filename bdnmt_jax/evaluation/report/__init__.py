"""One self-contained HTML page about one or several runs."""

import importlib.resources
from collections.abc import Sequence
from pathlib import Path

import jinja2

from bdnmt_jax.evaluation.report import charts, tables
from bdnmt_jax.evaluation.report.runs import read_runs


def render(paths: Sequence[Path]) -> str:
    """The page has no script and loads nothing. The template escapes every value."""
    runs = read_runs(paths)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    files = importlib.resources.files(__name__)
    return environment.from_string((files / "page.html").read_text("utf-8")).render(
        style=(files / "page.css").read_text("utf-8"),
        runs=runs,
        tables=tables.score_tables(runs),
        max_tested=tables.MAX_TESTED_LINES,
        charts=charts,
        settings=tables.settings_table(runs),
    )
