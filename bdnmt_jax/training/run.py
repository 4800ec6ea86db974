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
from bdnmt_jax.data.preparation import Prepared, input_digests, prepare
from bdnmt_jax.data.sample import write_sample
from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding.decoder import Decoder
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.evaluation.comparison import Comparison, evaluate
from bdnmt_jax.model.hardware import compute_dtype, tune_process
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.run_folder import RunFolder, write_record
from bdnmt_jax.training import defaults
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.context import Context, stop_on_signals
from bdnmt_jax.training.inputs import Inputs, check_inputs
from bdnmt_jax.training.metrics import Metrics
from bdnmt_jax.training.plan import Plan
from bdnmt_jax.training.stages import train_stages
from bdnmt_jax.training.steps import Steps
from bdnmt_jax.training.validation import Validation
from bdnmt_jax.training.warm_start import Origin

logger = logging.getLogger(__name__)


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> list[Comparison]:
    """Trains, or resumes, the run in `workdir`. Returns its scores on the task's test sets."""
    started = time.monotonic()
    check(config)
    tune_process()
    folder = RunFolder(Path(workdir))
    with _open_task(config) as task:
        inputs = check_inputs(config, task)
        # A run with checkpoints and data no longer depends on the one that it started from.
        started_before = folder.has_trained() and folder.data.exists()
        origin = Origin.open(config.init_from) if config.init_from and not started_before else None
        settings = flatten(config) | {"data.languages": list(task.languages)}
        digests = input_digests(config, task, inputs.corpora)
        with folder.claim(settings | {f"the hash of {name}": d for name, d in digests.items()}):
            tokenizer = origin.model.assets.tokenizer if origin else None
            prepared = prepare(config, task, inputs.corpora, folder.data, tokenizer)
            plan = _plan(config, folder, prepared, origin)
            with _context(config, folder, task, prepared, plan, started, inputs) as context:
                train_stages(context, origin)
            comparisons = _test(context, task)
    minutes = context.seconds() / 60
    logger.info("Finished after %.1f minutes. The model is in %s", minutes, folder.model)
    return comparisons


def _test(context: Context, task: Task) -> list[Comparison]:
    model = ModelFolder.open(context.folder.model)
    params = model.params(context.steps.placement)
    comparisons = list(
        evaluate(Translator(model.card, model.assets, context.decoder, params), task)
    )
    if not context.config.data.dir:
        comparisons = [dataclasses.replace(c, name=f"synthetic {c.name}") for c in comparisons]
    if model.card.directions and not comparisons:
        logger.warning("The task has no test.* files, so the model's quality is unmeasured.")
    write_record(context.folder.scores, {"tests": [dataclasses.asdict(c) for c in comparisons]})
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
    if folder.plan.exists():
        plan = Plan.load(folder.plan)
    else:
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
    inputs: Inputs,
) -> Iterator[Context]:
    saved = [Checkpoints(folder.checkpoints / stage.name).progress() for stage in config.stages]
    latest = next((progress for progress in reversed(saved) if progress), Progress())
    model, placement = Transformer(plan.architecture, compute_dtype(plan.precision)), Placement()
    metrics = Metrics(folder, latest.records)
    with contextlib.closing(metrics), logging_redirect_tqdm(), stop_on_signals() as stop:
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
            test_lines=inputs.test_lines,
            stop=stop,
        )
