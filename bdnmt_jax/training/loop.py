"""The training loop: one stage, a round at a time.

Every process runs it in step. Whatever depends on a clock, a file or a score comes from the leader.
"""

import functools
import logging
import statistics
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from bdnmt_jax.data.views import View
from bdnmt_jax.decoding.decoder import Decoded
from bdnmt_jax.errors import UserError
from bdnmt_jax.model import hosts
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.training import budget
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.context import Context, stage_directions
from bdnmt_jax.training.optimizer import learning_rate
from bdnmt_jax.training.plan import CALIBRATION_ROUNDS, StagePlan
from bdnmt_jax.training.rounds import Round, Rounds
from bdnmt_jax.training.signals import Stopped
from bdnmt_jax.training.steps import TrainState

logger = logging.getLogger(__name__)

MAX_SKIPPED = 10
_BAR = "{desc}: {percentage:3.0f}%|{bar}| round {n}/{total}, {remaining} left{postfix}"


class StageLoop:
    """Trains a stage from its latest checkpoint, or from the weights given to `start`."""

    _state: TrainState
    _whole: Params  # The weights gathered for `_decode`, while they are needed.

    def __init__(self, context: Context, stage: ConfigDict) -> None:
        self.context, self.stage = context, stage
        self.directions, self._placement = stage_directions(stage), context.steps.placement
        self.checkpoints = Checkpoints(context.folder.checkpoints / stage.name)
        self.progress = hosts.from_leader(self.checkpoints.progress) or Progress()
        decode = functools.partial(self._decode, often=True)
        self.rounds = Rounds(context.config, stage, context.prepared, context.plan, decode)
        self._saved_at = time.monotonic()

    @property
    def finished(self) -> bool:
        plan = self.context.plan.stages.get(self.stage.name)
        return self._out_of_patience or (plan is not None and self.progress.rounds >= plan.rounds)

    def start(self, params: Params, decoder_trained: bool) -> None:
        self._state = self.context.steps.start(params)
        self.progress.decoder_trained = decoder_trained

    def resume(self) -> None:
        steps, rounds = self.context.steps, self.progress.rounds
        logger.info("Resuming %s after round %d", self.stage.name, rounds)
        state = hosts.from_leader(lambda: self.checkpoints.state(rounds, steps.shapes))
        self._state = self._placement.put_weights(state)

    def run(self) -> None:
        plan, name = self.context.plan, self.stage.name
        self.progress.seconds = self.context.seconds()
        done, most, hidden = self.progress.rounds, self.rounds.most, not hosts.is_leader() or None
        with tqdm(desc=name, initial=done, total=most, bar_format=_BAR, disable=hidden) as bar:
            if name not in plan.stages:
                plan.stages[name] = self._calibrate(bar)
                self.context.save_plan()
            stage_plan = plan.stages[name]
            bar.total, bar.desc = stage_plan.rounds, name
            count = stage_plan.evaluations or self.stage.evaluations
            marks = np.linspace(stage_plan.calibration, stage_plan.rounds, count + 1)
            evaluations = set(np.ceil(marks[1:]).astype(int).tolist())
            for batches in self._iterate(stage_plan):
                self._train(batches, stage_plan, bar)
                if evaluate := self.progress.rounds in evaluations:
                    self._evaluate(stage_plan)
                self._checkpoint(evaluate or self.finished)
                if self.finished:
                    break
        del self._state  # Frees the device for the next stage.

    def best_weights(self) -> Params:
        """As NumPy arrays. Only the leader can read them."""
        return self.checkpoints.weights(self.progress.kept_round)

    @property
    def _out_of_patience(self) -> bool:
        return bool(0 < self.stage.patience <= self.progress.misses)

    def _iterate(self, stage_plan: StagePlan) -> Iterator[Round]:
        """The rounds still to come. Each process back-translates alone, with whole weights."""
        rounds = self.rounds.iterate(self.progress.rounds, stage_plan)
        for _ in range(self.progress.rounds, stage_plan.rounds):
            self._whole = self._placement.whole(self._state.params) if self.rounds.generates else {}
            batches = next(rounds)
            del self._whole
            yield batches

    def _calibrate(self, bar: "tqdm[Any]") -> StagePlan:
        """Times the first rounds, which count as training, to learn how many the budget allows."""
        if not self.context.plan.minutes or self.rounds.most <= CALIBRATION_ROUNDS:
            return StagePlan(self.rounds.most)
        start = self.progress.rounds  # Not 0 if the run was stopped while calibrating.
        trial = StagePlan(start + CALIBRATION_ROUNDS, calibration=start + CALIBRATION_ROUNDS)
        bar.total, bar.desc = trial.rounds, f"{self.stage.name}, timing"
        times, examples = [time.monotonic()], 0.0
        for batches in self._iterate(trial):
            self._train(batches, trial, bar)
            self._checkpoint(now=False)
            times.append(time.monotonic())
            examples = batches.examples / jax.process_count()
        seconds = statistics.median(np.diff(times)[1:])  # The first round compiles.
        affordable, evaluations = budget.affordable(self.context, self.stage, seconds, examples)
        rounds = max(min(trial.rounds + affordable, self.rounds.most), trial.rounds + 1)
        return hosts.from_leader(lambda: StagePlan(rounds, trial.calibration, seconds, evaluations))

    def _train(self, batches: Round, stage_plan: StagePlan, bar: "tqdm[Any]") -> None:
        progress, results, rate = self.progress, [], 0.0
        for index, (update, seed) in enumerate(zip(batches.updates, batches.seeds, strict=True)):
            done = float(stage_plan.progress(progress.rounds + index / len(batches.updates)))
            rate = learning_rate(self.stage, progress.updates + index, done)
            self._state, *result = self.context.steps.update(self._state, update, rate, seed)
            results.append(result)

        sums = np.zeros((2, self.context.plan.architecture.tags))
        for tally, finite in jax.device_get(results):
            progress.skipped = 0 if finite else progress.skipped + 1
            sums += tally if finite else 0
            if progress.skipped >= MAX_SKIPPED:
                raise UserError(
                    f"Stage {self.stage.name} diverged: {MAX_SKIPPED} updates in a row were not "
                    "finite. Its checkpoints are intact. Start again with a lower learning_rate."
                )
        progress.rounds += 1
        progress.updates += len(results)
        if hosts.is_leader():
            self._report(batches, sums[0], sums[1], rate, bar)

    def _report(
        self, batches: Round, losses: np.ndarray, tokens: np.ndarray, rate: float, bar: "tqdm[Any]"
    ) -> None:
        context = self.context
        seconds = context.seconds()
        speed = batches.tokens / (seconds - self.progress.seconds)
        self.progress.seconds = seconds
        loss = losses.sum() / max(tokens.sum(), 1)
        values = {"round": self.progress.rounds, "train/loss": loss, "train/learning_rate": rate}
        values |= {"train/tokens_per_second": speed, "train/too_long": batches.too_long}
        for tag in np.flatnonzero(tokens).tolist():
            name = View.from_tag(tag).name(context.prepared.assets.languages)
            values[f"train/{name}/loss"] = losses[tag] / tokens[tag]
        context.metrics.step += len(batches.updates)
        context.metrics.write(self.stage.name, seconds, values)
        bar.set_postfix_str(f"loss {loss:.3f}, {speed:,.0f} tokens/s", refresh=False)
        bar.update()

    def _evaluate(self, stage_plan: StagePlan) -> None:
        progress = self.progress
        logger.info(
            "%s: round %d of %d, %.1f minutes into the run",
            *(self.stage.name, progress.rounds, stage_plan.rounds, self.context.seconds() / 60),
        )
        self._whole = self._placement.whole(self._state.params)
        score = hosts.from_leader(self._score)
        del self._whole
        if score is not None:
            progress.rank(score)
        if self._out_of_patience:
            logger.info("Stopping early: no better score in %d evaluations", progress.misses)

    def _score(self) -> float | None:
        context = self.context
        if self.directions:
            translator = context.translator(self._whole, self.directions)
            score, values = context.validation.translation(translator)
        else:
            score, values = context.validation.loss(self._whole, self.rounds, context.steps)
        if score is not None:
            record = {"round": self.progress.rounds, "valid/score": score, **values}
            context.metrics.write(self.stage.name, context.seconds(), record)
        return score

    def _checkpoint(self, now: bool) -> None:
        context = self.context
        minutes = (time.monotonic() - self._saved_at) / 60
        overdue = minutes > context.config.evaluation.checkpoint_minutes
        overdue, signal = hosts.largest([overdue, max(context.signals, default=0)]).tolist()
        if now or overdue or signal:
            state = self._placement.to_leader(self._state)
            hosts.from_leader(lambda: self._save(state))
            self._saved_at = time.monotonic()
        if signal:
            logger.info("Saved. The same command resumes the run.")
            raise Stopped(signal)

    def _save(self, state: TrainState) -> None:
        context = self.context
        self.progress.seconds, self.progress.records = context.seconds(), context.metrics.records
        self.checkpoints.save(state, self.progress)
        context.folder.commit()

    def _decode(self, *arguments: Any, **options: Any) -> Decoded:
        return self.context.decoder.decode(self._whole, *arguments, **options)
