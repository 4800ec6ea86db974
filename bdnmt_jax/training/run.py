"""A whole run: prepare the data, train each stage, keep the best model and score it."""

import contextlib
import dataclasses
import errno
import functools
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
from bdnmt_jax.data.presets import open_preset
from bdnmt_jax.data.sample import write_sample
from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding.decoder import Decoder
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.errors import UserError
from bdnmt_jax.evaluation.comparison import Comparison, evaluate
from bdnmt_jax.mining.miner import Miner
from bdnmt_jax.model import hosts
from bdnmt_jax.model.hardware import compute_dtype, inference_dtype, tune_process
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.run_folder import RunFolder, write_record
from bdnmt_jax.training import defaults
from bdnmt_jax.training.checkpoints import Checkpoints, Progress
from bdnmt_jax.training.context import Context
from bdnmt_jax.training.inputs import Inputs, check_inputs
from bdnmt_jax.training.metrics import Metrics
from bdnmt_jax.training.plan import Plan
from bdnmt_jax.training.signals import noting_signals
from bdnmt_jax.training.stages import OpenOrigin, train_stages
from bdnmt_jax.training.steps import Steps
from bdnmt_jax.training.validation import Validation
from bdnmt_jax.training.warm_start import open_origin

logger = logging.getLogger(__name__)


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> list[Comparison]:
    """Trains, or resumes, the run in `workdir`. Returns its scores on the task's test sets.

    After `jax.distributed.initialize`, every process makes the same call.
    """
    started = time.monotonic()
    check(config)
    config = defaults.limit_learning_rates(config)
    tune_process()
    folder, origin = RunFolder.at(workdir), _origin(config)
    with _explaining_failures(folder), contextlib.ExitStack() as held:

        def set_up() -> tuple[Task, Inputs, Plan]:
            task, inputs, prepared = held.enter_context(_prepared(config, folder, origin))
            return task, inputs, _plan(config, folder, prepared, origin)

        task, inputs, plan = hosts.from_leader(set_up)
        _follow_leader(config, folder)
        with _context(config, folder, task, plan, started, inputs) as context:
            train_stages(context, origin)
        comparisons = hosts.from_leader(lambda: _test(context, task))
    minutes = context.seconds() / 60
    logger.info("Finished after %.1f minutes. The model is in %s/model", minutes, folder)
    return comparisons


def prepare_run(config: ConfigDict, workdir: str | os.PathLike[str]) -> None:
    """Does the part of `train` that needs no accelerator."""
    check(config)
    config = defaults.limit_learning_rates(config)
    folder = RunFolder.at(workdir)
    with _explaining_failures(folder), _prepared(config, folder, _origin(config)):
        logger.info("The data is ready in %s", folder)


def _origin(config: ConfigDict) -> OpenOrigin | None:
    """Opened only if needed: a run that has trained no longer depends on it."""
    named = config.init_from or config.pretrained
    return functools.cache(lambda: open_origin(config)) if named else None


@contextlib.contextmanager
def _prepared(
    config: ConfigDict, folder: RunFolder, origin: OpenOrigin | None
) -> Iterator[tuple[Task, Inputs, Prepared]]:
    """Holds the run's folder, with its data ready."""
    with _open_task(config) as task:
        inputs = check_inputs(config, task)
        if origin and not folder.mirror and not folder.has_trained():
            origin()  # A wrong name then leaves no folder behind.
        settings = flatten(config) | {"data.languages": list(task.languages)}
        digests = input_digests(config, task, inputs.corpora)
        with folder.claim(settings | {f"the hash of {name}": d for name, d in digests.items()}):
            if folder.has_trained() and folder.data.exists():
                # Its weights need this very tokenizer, and the claim has found nothing changed.
                prepared = Prepared.open(folder.data, task.languages, inputs.corpora)
            else:
                tokenizer = origin().tokenizer if origin else None
                miner = Miner(config.mining, task, folder.path / "mining", config.data.dictionaries)
                prepared = prepare(
                    config, task, inputs.corpora, folder.data, tokenizer, miner.training_pairs
                )
            folder.commit()
            yield task, inputs, prepared


def _follow_leader(config: ConfigDict, folder: RunFolder) -> None:
    """Gives every process the leader's data. Processes that differed would hang or go wrong."""
    differs = flatten(config) != hosts.from_leader(lambda: flatten(config))
    if not hosts.is_leader():
        folder.fetch_data()
    hosts.from_leader(lambda: None)  # Unlike `largest`, this outlasts a long download.
    differs, blind = hosts.largest([differs, not folder.data.exists()])
    if differs:
        raise UserError("The processes have different settings. Give them all the same.")
    if blind:
        raise UserError(
            f"Not every process can see {folder}. Choose a --workdir on a shared disk or in gs://."
        )


@contextlib.contextmanager
def _explaining_failures(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # NumPy and `shutil` report a failed write without a number.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, None):
            raise
        raise UserError(
            f"{error}. The run in {folder} has stopped, with its earlier checkpoints intact. "
            "If the disk is full, make room. The same command then resumes the run."
        ) from error
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise UserError(
            "The device has run out of memory. Resume with --config.mesh.remat=true, a larger "
            "mesh.fsdp or a smaller batch.decode_tokens; or start again with a smaller "
            "batch.tokens and a larger batch.accumulate."
        ) from error


def _test(context: Context, task: Task) -> list[Comparison]:
    model = ModelFolder.open(context.folder.model)
    # In the precision of `translate`, so that the scores are those of what users will get.
    placement, network = context.decoder.placement, context.decoder.model
    decoder = Decoder(
        network.clone(dtype=inference_dtype()), placement, context.decoder.batch_tokens
    )
    translator = Translator(model.card, model.assets, decoder, model.params(placement))
    comparisons = list(evaluate(translator, task))
    if not (context.config.data.dir or context.config.data.preset):
        comparisons = [dataclasses.replace(c, name=f"synthetic {c.name}") for c in comparisons]
    if model.card.directions and not comparisons:
        logger.warning("The task has no test.* files, so the model's quality is unmeasured.")
    write_record(context.folder.scores, {"tests": [dataclasses.asdict(c) for c in comparisons]})
    context.folder.commit()
    return comparisons


@contextlib.contextmanager
def _open_task(config: ConfigDict) -> Iterator[Task]:
    if config.data.preset:
        yield open_preset(config.data.preset, config.data.languages)
        return
    if config.data.dir:
        yield Task.open(Path(config.data.dir), config.data.languages)
        return
    logger.info("No data.dir given: training on the synthetic English-French sample")
    with tempfile.TemporaryDirectory() as folder:
        write_sample(Path(folder))
        yield Task.open(Path(folder), config.data.languages)


def _plan(
    config: ConfigDict, folder: RunFolder, prepared: Prepared, origin: OpenOrigin | None
) -> Plan:
    if folder.plan.exists():
        plan = Plan.load(folder.plan)
    else:
        inherited = origin().architecture(config.model, prepared.assets) if origin else None
        plan = defaults.make_plan(config, prepared, inherited)
        plan.shards = min(config.batch.shards or jax.process_count(), plan.rows)
        plan.rows = plan.shards * plan.shard_rows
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
    config: ConfigDict, folder: RunFolder, task: Task, plan: Plan, started: float, inputs: Inputs
) -> Iterator[Context]:
    stages = [Checkpoints(folder.checkpoints / stage.name) for stage in reversed(config.stages)]
    latest = hosts.from_leader(
        lambda: next(filter(None, map(Checkpoints.progress, stages)), Progress())
    )
    prepared = Prepared.open(folder.data, task.languages, inputs.corpora)
    model = Transformer(plan.architecture, compute_dtype(plan.precision))
    placement, metrics = Placement(jax.devices(), config.mesh.fsdp), Metrics(folder)
    with contextlib.ExitStack() as held, logging_redirect_tqdm(), noting_signals() as signals:
        hosts.from_leader(lambda: held.enter_context(metrics.open(latest.records)))
        yield Context(
            config=config,
            folder=folder,
            prepared=prepared,
            plan=plan,
            steps=Steps(model, placement, config),
            decoder=Decoder(model, placement.local, config.batch.decode_tokens),
            validation=Validation(config.evaluation, task, prepared),
            metrics=metrics,
            started=started - latest.seconds,
            test_lines=inputs.test_lines,
            signals=signals,
        )
