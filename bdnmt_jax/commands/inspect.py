"""`bdnmt inspect`."""

import argparse
import dataclasses
import json
import textwrap
from collections.abc import Iterator, Sequence

from bdnmt_jax.data.inspection import Inspection, inspect
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError

_WIDTH = 100


def run(flags: argparse.Namespace) -> None:
    languages = [code.strip() for code in flags.languages.split(",")] if flags.languages else []
    found = inspect(Task.open(flags.task, languages, many=True))
    if flags.json:
        print(json.dumps(dataclasses.asdict(found), ensure_ascii=False, indent=1))
    else:
        print("\n\n".join(filter(None, _sections(found))))
    if found.errors:
        raise UserError("\nerror: ".join(found.errors))


def _sections(found: Inspection) -> Iterator[str]:
    yield _table(
        ("Text", "lines", "blank", "words"),
        [(t.name, f"{t.lines:,}", f"{t.blank:,}", f"{t.words:,}") for t in found.texts],
    )
    yield _table(
        ("Dictionary", "pairs", "identity pairs"),
        [(d.name, f"{d.pairs:,}", f"{d.identity_pairs / d.pairs:.0%}") for d in found.dictionaries],
    )
    yield _table(
        ("Coverage", "headwords", "as in the thesis", "without identity pairs", "with phrases"),
        [
            (
                *(f"{c.source}→{c.target}", f"{c.headwords:,}"),
                *(f"{share:.1%}" for share in (c.thesis, c.without_identity, c.with_phrases)),
            )
            for c in found.coverage
        ],
    )
    for each in found.coverage:
        words = ", ".join(f"{word}\N{NO-BREAK SPACE}{n:,}" for word, n in each.uncovered.items())
        yield _list(f"The most frequent {each.source} words without an entry", words)
    yield _list("Not read", ", ".join(found.other_files))
    yield _list("Warnings", *found.warnings)
    if advice := found.recommendation:
        yield f"{_list(f'Recommended: {advice.config}', advice.reason)}\n  {advice.command}"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in (head, *rows)
    )
    return "\n".join(lines) if rows else ""


def _list(title: str, *items: str) -> str:
    wrap = textwrap.TextWrapper(_WIDTH, "  ", "    ", break_on_hyphens=False)
    return "\n".join([title, *map(wrap.fill, items)]) if any(items) else ""
