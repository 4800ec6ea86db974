"""Scores a stage's current weights, to choose its best checkpoint and to catch a collapse."""

import dataclasses
import functools
import itertools
import logging
import operator
import statistics

import jax
import numpy as np
from ml_collections import ConfigDict

from bdnmt_jax.data.batches import Batch
from bdnmt_jax.data.corpus import language_lines
from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.survey import SAMPLE_LINES, spread
from bdnmt_jax.data.task import Task
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.evaluation.comparison import References
from bdnmt_jax.evaluation.round_trip import round_trip
from bdnmt_jax.evaluation.systems import MODEL
from bdnmt_jax.lexicon.segmentation import Translate
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.training.objectives import Objective
from bdnmt_jax.training.rounds import Rounds
from bdnmt_jax.training.steps import Steps

logger = logging.getLogger(__name__)

VALID = "valid"
Values = dict[str, float]


class Validation:
    """Higher scores are better. Each method also returns all its figures, for the metrics file."""

    def __init__(self, settings: ConfigDict, task: Task, prepared: Prepared) -> None:
        self._settings, self._task, self._prepared = settings, task, prepared
        self.references = functools.cache(self._references)
        self._training_lines = functools.cache(self._read_training_lines)

    def translation(self, translator: Translator) -> tuple[float | None, Values]:
        """The criterion's mean over the trained directions."""
        scores, values = [], Values()
        for direction in translator.card.directions:
            pair = "-".join(translator.codes(direction))
            criterion, figures = self._settings.criterion, Values()
            if references := self.references(direction):
                comparison = references.compare(translator, beam=1)
                logger.info(comparison.summary())
                for system, found in comparison.scores.items():
                    suffix = "" if system == MODEL else "_" + system.replace(" ", "_")
                    figures |= {f"bleu{suffix}": found.bleu, f"chrf{suffix}": found.chrf}
                figures |= dataclasses.asdict(comparison.rates)
            if not references or criterion == "round_trip":
                criterion, figures = "round_trip", self._round_trip(translator, direction) | figures
            if criterion in figures:
                scores.append(figures[criterion])
            values |= {f"{VALID}/{pair}/{name}": value for name, value in figures.items()}
        return statistics.fmean(scores) if scores else None, values

    def loss(self, params: Params, rounds: Rounds, steps: Steps) -> tuple[float | None, Values]:
        """For a stage that translates nothing: minus its loss on `valid`, if there is one."""
        values, rows = Values(), rounds.plan.shard_rows
        for number, objective in enumerate(rounds.stage.objectives):
            if batch := self._valid_batch(objective, rounds):
                parts = (slice(start, start + rows) for start in range(0, len(batch.weights), rows))
                batches = (jax.tree.map(operator.itemgetter(part), batch) for part in parts)
                tallies = jax.device_get([steps.tally(params, each) for each in batches])
                loss, tokens = np.sum(tallies, axis=(0, 2)).tolist()
                values[f"{VALID}/{number}-{type(objective).__name__}/loss"] = loss / max(tokens, 1)
        if not values:
            return None, values
        logger.info("valid loss: %s", ", ".join(f"{loss:.3f}" for loss in values.values()))
        return -statistics.fmean(values.values()), values

    def _valid_batch(self, objective: Objective, rounds: Rounds) -> Batch | None:
        """The objective's examples from `valid`, with the same masks and noise each time."""
        task, corpus = self._task, dataclasses.replace(objective.text, name=VALID, max_lines=0)
        code = task.languages[corpus.languages[0]]
        others = set(task.languages) - {code}
        if corpus.glossed or not any(task.has_parallel(VALID, code, other) for other in others):
            return None
        if not (lines := spread(list(filter(all, corpus.read(task))), self._settings.lines)):
            return None
        assets = self._prepared.assets
        columns = zip(*assets.split(lines, corpus.languages), strict=True)
        sides = zip(corpus.languages, columns, strict=True)
        sample = tuple(assets.tokenizer_for(language).encode(side) for language, side in sides)
        rng = np.random.default_rng(0)
        examples = rounds.fitting(objective.examples(sample, rounds.tools(rng)))
        rows = rounds.plan.shard_rows
        return rounds.pack(examples, objective.masked, rows, rng) if examples else None

    def _references(self, direction: Direction) -> References | None:
        assets, settings = self._prepared.assets, self._settings
        if not self._task.has_parallel(VALID, *(assets.languages[v.language] for v in direction)):
            return None
        return References.read(
            self._task, VALID, direction, assets, settings.chrf_beta, settings.lines
        )

    def _round_trip(self, translator: Translator, direction: Direction) -> Values:
        assets = translator.assets
        source, target = (view.language for view in direction)
        codes = translator.codes(direction)
        backs: list[Translate] = []
        if codes[::-1] in map(translator.codes, translator.card.directions):
            backs.append(lambda lines: translator.translate(lines, *codes[::-1], beam=1))
        if assets.has_lexicon(target, source):
            gloss = assets.glosser(target).translate
            backs.append(assets.segmentation(target, source).around(gloss))
        if not backs:
            return {}
        lines, counts = self._training_lines(source), (assets.counts(source), assets.counts(target))
        trip = round_trip(
            lines, codes[0], translator.translate(lines, *codes, beam=1), backs, *counts
        )
        head = f"round trip from {codes[0]}: {trip.score:.1f}"
        logger.info("\n  ".join([head, trip.rates.summary(), *trip.rates.warnings()]))
        return {"round_trip": trip.score, **dataclasses.asdict(trip.rates)}

    def _read_training_lines(self, language: int) -> list[str]:
        """As written. The stores lack the rare words, which show up a model that only recites."""
        lines = filter(None, language_lines(language, self._prepared.stores, self._task))
        return spread(list(itertools.islice(lines, SAMPLE_LINES)), self._settings.lines)
