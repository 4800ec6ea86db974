"""Lays out the curves of `metrics.jsonl`. The template draws them as SVG."""

import dataclasses
import itertools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

from bdnmt_jax.data.survey import spread
from bdnmt_jax.evaluation.report.runs import Run

WIDTH, HEIGHT = 360, 230
LEFT, RIGHT, TOP, BOTTOM = 32, 350, 20, 196  # The edges of the plot.
MAX_POINTS = 300  # Of a stage's curve. More are not visible.
_LETTER_WIDTH = 6
_SCORES = {"chrf": "chrF", "bleu": "BLEU", "round_trip": "round trip"}
_LOSS = "train/loss"


class Curve(NamedTuple):
    label: str
    style: str  # Classes in the style sheet.
    parts: list[list[tuple[float, float]]]  # Minutes and values. Parts are not joined.
    dotted: bool = False


class Stage(NamedTuple):
    name: str
    start: float
    end: float


@dataclasses.dataclass(frozen=True)
class Chart:
    title: str
    curves: list[Curve]
    stages: list[Stage]
    minutes: float
    ticks: list[float]  # Of the values, from 0.

    def x(self, minutes: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * minutes / self.minutes, 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / self.ticks[-1], 1)

    def minute_ticks(self) -> list[float]:
        return [tick for tick in _ticks(self.minutes) if tick <= self.minutes]

    def label(self, stage: Stage) -> str:
        """As much of a stage's name as fits above it."""
        room = int((self.x(stage.end) - self.x(stage.start)) / _LETTER_WIDTH)
        return (
            stage.name
            if len(stage.name) <= room
            else stage.name[: max(room - 1, 0)] + "…" * (room > 1)
        )


def of_run(run: Run) -> list[Chart]:
    """Each validation figure with its baselines, and the training loss, over the stages."""
    stages = _stages(run)
    charts = []
    for key, title in _titles([run]).items():
        # A baseline's key is the model's with a suffix, and its value never changes.
        baselines = {
            name.removeprefix(f"{key}_"): value
            for record in run.metrics
            for name, value in record.items()
            if name.startswith(f"{key}_")
        }
        levels = [
            Curve(
                f"{name.replace('_', ' ')} {y:.1f}",
                f"baseline {name}",
                [[(0, y), (stages[-1].end, y)]],
            )
            for name, y in baselines.items()
        ]
        charts.append(_chart(title, [_curve(run, key, "model"), *levels], stages))
    return charts


def together(runs: Sequence[Run]) -> list[Chart]:
    """The validation scores that several runs share. Losses of different runs do not compare."""
    charts = []
    for key, title in _titles(runs).items():
        curves = [curve for run in runs if (curve := _curve(run, key, run.name)).parts]
        if len(curves) > 1 and not key.endswith("loss"):
            charts.append(_chart(title, curves, []))
    return charts


def _titles(runs: Sequence[Run]) -> dict[str, str]:
    keys = dict.fromkeys(key for run in runs for record in run.metrics for key in record)
    titles = {}
    for figure, name in (_SCORES | {"loss": "loss"}).items():
        for key in keys:
            if key.startswith("valid/") and key.endswith(f"/{figure}"):
                subject = key.split("/")[1]
                if figure != "loss" and subject.count("-") == 1:
                    subject = subject.replace("-", "→")
                titles[key] = f"Validation {name}, {subject}"
    return titles | ({_LOSS: "Training loss"} if _LOSS in keys else {})


def _curve(run: Run, key: str, label: str) -> Curve:
    records = [record for record in run.metrics if math.isfinite(record.get(key, math.nan))]
    # Each stage has its own loss, but a score means the same in all.
    groups = itertools.groupby(records, lambda record: key.endswith("loss") and record["stage"])
    parts = [[(r["seconds"] / 60, r[key]) for r in group] for _, group in groups]
    parts = [spread(part[:-1], MAX_POINTS) + part[-1:] for part in parts]
    return Curve(label, run.colour, parts, dotted=key != _LOSS)


def _stages(run: Run) -> list[Stage]:
    stages: list[Stage] = []
    for name, records in itertools.groupby(run.metrics, operator.itemgetter("stage")):
        end = max(record["seconds"] for record in records) / 60
        stages.append(Stage(name, stages[-1].end if stages else 0, end))
    return stages


def _chart(title: str, curves: list[Curve], stages: list[Stage]) -> Chart:
    points = [point for curve in curves for part in curve.parts for point in part]
    minutes = max([x for x, _ in points] + [stage.end for stage in stages])
    highest = max((y for _, y in points), default=0)
    return Chart(title, curves, stages, minutes or 1, _ticks(highest or 1))


def _ticks(highest: float) -> list[float]:
    """Up to seven round numbers, from 0 to `highest` or just above."""
    unit = 10 ** math.floor(math.log10(highest / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if 6 * unit * factor >= highest)
    return [step * index for index in range(math.ceil(highest / step) + 1)]
