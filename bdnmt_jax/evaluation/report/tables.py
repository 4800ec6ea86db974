"""Test scores with their significance, sample translations, and the runs' settings."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sacrebleu.significance import PairedTest

from bdnmt_jax.data.survey import spread
from bdnmt_jax.evaluation.collapse import CollapseRates
from bdnmt_jax.evaluation.report.runs import Record, Run
from bdnmt_jax.evaluation.scores import metrics
from bdnmt_jax.evaluation.systems import MODEL, REFERENCE, SOURCE
from bdnmt_jax.lexicon.word_by_word import matches
from bdnmt_jax.text.segmenter import GAP
from bdnmt_jax.text.words import copy_case

SAMPLES = 8
# The paired test holds all its resamples at once. Fewer lines only make it more cautious.
MAX_TESTED_LINES = 3_000


@dataclasses.dataclass
class Cell:
    score: float
    interval: float | None = None  # Half the width of the 95% confidence interval.
    p: float | None = None  # Of a difference from the first system as large as this one's.


@dataclasses.dataclass
class System:
    name: str
    colour: str  # Empty for a baseline.
    cells: list[Cell]
    lines: list[str]


class Sample(NamedTuple):
    index_in_set: int
    source: list[tuple[str, str]]  # Stretches of text, each with its anchor if it has one.
    reference: str


class Table(NamedTuple):
    test: Record
    signatures: list[str]
    systems: list[System]
    warnings: list[str]
    samples: list[Sample]
    anchors_of: str  # The run whose anchors the samples show, if any.


def score_tables(runs: Sequence[Run]) -> list[Table]:
    """Runs share a table where they translated the same text and were scored in the same way."""
    groups: dict[Any, list[tuple[Run, Record]]] = {}
    for run in runs:
        for test in run.tests:
            texts = test.get("texts")
            content = (*texts[SOURCE], *texts[REFERENCE]) if texts else (run.name, test["name"])
            key = test["source"], test["target"], run.settings["evaluation.chrf_beta"], content
            groups.setdefault(key, []).append((run, test))
    return [_table(group) for group in groups.values()]


def settings_table(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """All the settings of one run, or those in which several differ."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    rows = {key: [run.settings.get(key, "–") for run in runs] for key in keys}
    return {key: row for key, row in rows.items() if len(row) == 1 or row != row[:1] * len(row)}


def _table(group: list[tuple[Run, Record]]) -> Table:
    first, test = group[0]
    systems = _systems(group)
    signatures = [test["scores"][MODEL][f"{metric}_signature"] for metric in ("bleu", "chrf")]
    warnings = [
        f"{run.name}: {warning}"
        for run, each in group
        for warning in CollapseRates(**each["rates"]).warnings()
    ]
    if "texts" not in test:
        return Table(test, signatures, systems, warnings, [], "")
    signatures = _test_significance(systems, test, first.settings["evaluation.chrf_beta"])
    anchoring = next((run for run, each in group if each["anchored"]), None)
    samples = list(_samples(test, anchoring))
    return Table(test, signatures, systems, warnings, samples, anchoring.name if anchoring else "")


def _systems(group: list[tuple[Run, Record]]) -> list[System]:
    """The models, then the baselines. A baseline that runs have in common comes once."""

    def system(name: str, colour: str, test: Record, key: str) -> System:
        cells = [Cell(test["scores"][key][metric]) for metric in ("bleu", "chrf")]
        return System(name, colour, cells, test.get("texts", {}).get(key, []))

    systems = [system(run.name, run.colour, test, MODEL) for run, test in group]
    variants: dict[str, list[System]] = {}
    for run, test in group:
        for key in filter(MODEL.__ne__, test["scores"]):
            baseline = system(f"{key} ({run.name})", "", test, key)
            if all(known.lines != baseline.lines for known in variants.setdefault(key, [])):
                variants[key].append(baseline)
    for key, found in variants.items():
        systems += found if len(found) > 1 else [dataclasses.replace(found[0], name=key)]
    return systems


def _test_significance(systems: list[System], test: Record, chrf_beta: int) -> list[str]:
    """Fills in the cells by paired bootstrap resampling, and returns the test's signatures."""
    references = spread(test["texts"][REFERENCE], MAX_TESTED_LINES)
    bleu, chrf = metrics(test["target"], chrf_beta, references)
    outputs: list[tuple[str, Sequence[str]]] = [
        (system.name, spread(system.lines, MAX_TESTED_LINES)) for system in systems
    ]
    signatures, results = PairedTest(outputs, {"BLEU": bleu, "chrF": chrf}, None, "bs")()
    for column, name in enumerate(signatures):
        scores: list[Any] = results[name]
        for system, result in zip(systems, scores, strict=True):
            # sacreBLEU gives its smallest p to a system that never differs from the first.
            tied = result.p_value and result.score == scores[0].score
            cell = system.cells[column]
            cell.interval, cell.p = result.ci, 1.0 if tied else result.p_value
    return [f"{name}|{signature}" for name, signature in signatures.items()]


def _samples(test: Record, anchoring: Run | None) -> Iterator[Sample]:
    """Evenly spaced, so that nobody has picked them."""
    sources, references = test["texts"][SOURCE], test["texts"][REFERENCE]
    chosen = spread([index for index, line in enumerate(sources) if line.strip()], SAMPLES)
    lines = [sources[index] for index in chosen]
    marked = _mark(lines, anchoring, test["source"]) if anchoring else ([(s, "")] for s in lines)
    for index, source in zip(chosen, marked, strict=True):
        yield Sample(index, source, references[index])


def _mark(lines: list[str], run: Run, language: str) -> Iterator[list[tuple[str, str]]]:
    place = run.assets.languages.index(language)
    lexicon, segmenter = run.assets.anchor_lexicon(place), run.assets.segmenter(place)
    # A script without spaces is shown in the words that the model reads.
    lines = [segmenter.split(line).replace(GAP, "") for line in lines]
    for line, spans in zip(lines, matches(lexicon, lines), strict=True):
        stretches, done = [], 0
        for start, end in spans:
            word = line[start:end]
            anchor = copy_case(word, lexicon.translations(" ".join(word.split()))[0])
            if anchor != word:
                stretches += [(line[done:start], ""), (word, anchor.replace(GAP, ""))]
                done = end
        yield [*stretches, (line[done:], "")]
