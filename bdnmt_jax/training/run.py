"""A whole run: prepare the data, train each stage, keep the best model and score it."""

import contextlib
import dataclasses
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax
from ml_collections import ConfigDict
from tqdm.contrib.logging import logging_redirect_tqdm

from bdnmt_jax.config import check, flatten
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.preparation import Prepared, prepare
from bdnmt_jax.data.sample import write_sample
from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding.decoder import Decoder
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.evaluation.comparison import Comparison, evaluate
from bdnmt_jax.model.hardware import compute_dtype, tune_process
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.run_folder import RunFolder, write_record
from bdnmt_jax.training import budget, defaults
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.context import Context, stop_on_signals
from bdnmt_jax.training.inputs import check_inputs
from bdnmt_jax.training.metrics import Metrics
from bdnmt_jax.training.plan import Plan
from bdnmt_jax.training.stage import StageLoop
from bdnmt_jax.training.steps import Steps
from bdnmt_jax.training.validation import Validation
from bdnmt_jax.training.warm_start import Origin, copy_encoder

logger = logging.getLogger(__name__)


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> list[Comparison]:
    """Trains, or resumes, the run in `workdir`. Returns its scores on the task's test sets."""
    started = time.monotonic()
    check(config)
    tune_process()
    folder = RunFolder(Path(workdir))
    with _open_task(config) as task:
        inputs = check_inputs(config, task)
        settings = flatten(config) | {"data.languages": list(task.languages)}
        with folder.claim(settings), logging_redirect_tqdm():
            # Once there are checkpoints, the run no longer depends on the one it started from.
            origin = (
                Origin.open(config.init_from)
                if config.init_from and not folder.has_trained()
                else None
            )
            tokenizer = origin.model.assets.tokenizer if origin else None
            if folder.has_trained():
                tokenizer = Assets(folder.data / "assets", task.languages).tokenizer
            prepared = prepare(config, task, inputs.corpora, folder.data, tokenizer)
            plan = _plan(config, folder, prepared, origin)
            with _context(
                config, folder, task, prepared, plan, started, inputs.test_lines
            ) as context:
                winner = _train_stages(context, origin)
            comparisons = list(
                evaluate(context.translator(winner.best_params(), winner.directions), task)
            )
            if not config.data.dir:
                comparisons = [
                    dataclasses.replace(c, name=f"synthetic {c.name}") for c in comparisons
                ]
            write_record(folder.scores, {"tests": [dataclasses.asdict(c) for c in comparisons]})
    if winner.directions and not comparisons:
        logger.warning("The task has no test.* files, so the model's quality is unmeasured.")
    logger.info(
        "Finished in %.1f minutes. The model is in %s", context.seconds() / 60, folder.model
    )
    return comparisons


@contextlib.contextmanager
def _open_task(config: ConfigDict) -> Iterator[Task]:
    if config.data.dir:
        yield Task.open(Path(config.data.dir), config.data.languages)
        return
    logger.info("No data.dir given: training on the synthetic English-French sample")
    with tempfile.TemporaryDirectory() as folder:
        write_sample(Path(folder))
        yield Task.open(Path(folder), config.data.languages)


def _plan(config: ConfigDict, folder: RunFolder, prepared: Prepared, origin: Origin | None) -> Plan:
    languages = prepared.assets.languages
    plan = Plan.load(folder.plan) if folder.plan.exists() else None
    stale = (
        plan is not None
        and not folder.has_trained()
        and (
            plan.architecture.vocabulary_size != prepared.assets.tokenizer.size
            or plan.minutes != defaults.minutes(config)
        )
    )
    if plan is None or stale:
        inherited = origin.architecture(config.model, languages) if origin else None
        plan = defaults.make_plan(config, prepared, inherited)
        plan.save(folder.plan)
    size = plan.architecture
    logger.info(
        "Model: %d wide, %d+%d layers. Batches: %d rows of %d tokens, in %s on %d × %s",
        *(size.width, size.encoder_layers, size.decoder_layers, plan.rows, plan.length),
        *(plan.precision, jax.device_count(), jax.devices()[0].device_kind),
    )
    return plan


@contextlib.contextmanager
def _context(
    config: ConfigDict,
    folder: RunFolder,
    task: Task,
    prepared: Prepared,
    plan: Plan,
    started: float,
    test_lines: int,
) -> Iterator[Context]:
    saved = [Checkpoints(folder.checkpoints / stage.name).progress() for stage in config.stages]
    latest = next((progress for progress in reversed(saved) if progress), Progress())
    model, placement = Transformer(plan.architecture, compute_dtype(plan.precision)), Placement()
    with contextlib.closing(Metrics(folder, latest.records)) as metrics, stop_on_signals() as stop:
        yield Context(
            config=config,
            folder=folder,
            prepared=prepared,
            plan=plan,
            steps=Steps(model, placement, config),
            decoder=Decoder(model, placement, config.batch.decode_tokens),
            validation=Validation(config.evaluation, task, prepared),
            metrics=metrics,
            started=started - latest.seconds,
            test_lines=test_lines,
            stop=stop,
        )


def _train_stages(context: Context, origin: Origin | None) -> StageLoop:
    """Returns the stage that holds the best weights."""
    loops = [StageLoop(context, stage) for stage in context.config.stages]
    _apply_budget(context, loops)
    winner: StageLoop | None = None
    for loop in loops:
        if trains := not loop.finished:
            if loop.progress.rounds:
                loop.resume()
            else:
                _start(loop, winner, origin)
            loop.run()
        if winner is not None and _beats(winner, loop):
            logger.warning(
                "Stage %s made the model worse, so the weights of stage %s are kept",
                *(loop.stage.name, winner.stage.name),
            )
        else:
            winner = loop
        if trains or loop is loops[-1]:
            card = context.card(winner.directions)
            ModelFolder.write(
                context.folder.model, card, context.prepared.assets, winner.best_params()
            )
    assert winner is not None
    return winner


def _start(loop: StageLoop, previous: StageLoop | None, origin: Origin | None) -> None:
    context = loop.context
    if previous:
        params, decoder_trained = previous.best_params(), previous.progress.decoder_trained
    else:
        params = context.steps.initial_params(context.config.seed)
        decoder_trained = origin is not None and origin.decoder_trained
        if origin:
            params = origin.params(
                context.prepared.assets.languages, params, context.steps.placement
            )
    trains_decoder = not all(objective.masked for objective in loop.stage.objectives)
    if trains_decoder and not decoder_trained and (previous or origin) and loop.stage.copy_encoder:
        params = copy_encoder(params)
    loop.start(params, decoder_trained or trains_decoder)


def _beats(earlier: StageLoop, later: StageLoop) -> bool:
    """Scores compare only if both stages translate the same way."""
    first, second = earlier.progress.best_score, later.progress.best_score
    comparable = bool(later.directions) and set(earlier.directions) == set(later.directions)
    return comparable and first is not None and second is not None and first > second


def _apply_budget(context: Context, loops: list[StageLoop]) -> None:
    """A changed budget goes to the stages still to come, and a larger one to the latest too."""
    plan, minutes = context.plan, defaults.minutes(context.config)
    if minutes == plan.minutes:
        return
    for loop in [loop for loop in loops if loop.stage.name in plan.stages][-1:]:
        old = plan.stages[loop.stage.name]
        if old.round_seconds:
            extra = minutes - plan.minutes if minutes else 1e9
            new = budget.extended(context.config, loop.stage, old, extra, loop.rounds.most)
            plan.stages[loop.stage.name] = new
    plan.minutes = minutes
    plan.save(context.folder.plan)
