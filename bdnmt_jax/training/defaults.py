"""Chooses the sizes that a config leaves at 0, from the corpus, the hardware and the budget."""

import copy
import logging
import math

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.errors import UserError
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.hardware import compute_dtype, on_accelerator
from bdnmt_jax.training.plan import Plan

logger = logging.getLogger(__name__)

# Width, encoder layers, decoder layers; and the least training tokens that repay that size.
# The decoder is the shallower stack because back-translation runs it a token at a time.
_SIZES = {(128, 3, 2): 0, (256, 4, 3): 200_000, (512, 6, 4): 5_000_000, (1024, 6, 6): 200_000_000}
_SAMPLE_MINUTES = 2.5
# The recipes' rates and batches suit small models that start from nothing. They would erase what a
# pretrained model knows, and overflow the memory of a 24 GB accelerator.
_PRETRAINED_RATE = 1e-4
_PRETRAINED_DEVICE_TOKENS = 4096


def limit_learning_rates(config: ConfigDict) -> ConfigDict:
    """A copy of the config in which no stage goes above `optimizer.max_learning_rate`."""
    config = copy.deepcopy(config)
    limit = config.optimizer.max_learning_rate or (config.pretrained and _PRETRAINED_RATE)
    for stage in config.stages:
        if limit and stage.learning_rate > limit:
            logger.info(
                "Stage %s: optimizer.max_learning_rate lowers %g to %g",
                stage.name,
                stage.learning_rate,
                limit,
            )
            stage.learning_rate = limit
    return config


def make_plan(config: ConfigDict, prepared: Prepared, architecture: Architecture | None) -> Plan:
    """`architecture` is that of the model to start from, if there is one."""
    stores = [store for corpus, store in prepared.stores.items() if not corpus.glossed]
    tokens = sum(len(store[-1].values) for store in stores or prepared.stores.values())
    length = config.data.max_length or _row_length(config, prepared)
    _check_fit(prepared, length)
    if config.batch.tokens and config.batch.tokens < length:
        raise UserError(f"batch.tokens must hold at least one row of {length} tokens.")
    rows = config.batch.tokens // length or _rows(tokens, length, bool(config.pretrained))
    architecture = architecture or _architecture(config, prepared, tokens)
    precision = jnp.dtype(compute_dtype(config.model.precision)).name
    sides = [side for store in prepared.stores.values() for side in store]
    longest = min(int(max(np.percentile(side.lengths, 99.8) for side in sides)) + 2, length)
    # The sample is a demonstration, so it has a budget even if none is given.
    minutes = config.minutes or (0.0 if config.data.dir or config.data.preset else _SAMPLE_MINUTES)
    return Plan(architecture, precision, rows, length, longest, minutes)


def _check_fit(prepared: Prepared, length: int) -> None:
    for corpus, store in prepared.stores.items():
        share = np.mean(np.max([side.lengths for side in store], axis=0) >= length)
        languages = "-".join(prepared.assets.languages[language] for language in corpus.languages)
        message = f"{share:.0%} of the lines of {corpus.name}.{languages} are over {length} pieces"
        if share > 0.5:
            raise UserError(f"{message}. Save one sentence a line, or raise data.max_length.")
        if share > 0.02 and not corpus.glossed:
            logger.warning("%s, and will not be trained on.", message)


def _architecture(config: ConfigDict, prepared: Prepared, tokens: int) -> Architecture:
    model = config.model
    sizes = [size for size, least in _SIZES.items() if tokens >= least]
    width, encoder_layers, decoder_layers = sizes[-1] if on_accelerator() else sizes[0]
    width = model.width or width
    heads = model.heads or max(width // 64, 4)
    if width % heads or width % 2:
        raise UserError(f"model.width ({width}) must be even and divide by model.heads ({heads}).")
    return Architecture(
        vocabulary_size=prepared.assets.tokenizer.size,
        tags=2 * len(prepared.assets.languages),
        width=width,
        heads=heads,
        encoder_layers=model.encoder_layers or encoder_layers,
        decoder_layers=model.decoder_layers or decoder_layers,
        layout=model.layout,
    )


def _row_length(config: ConfigDict, prepared: Prepared) -> int:
    """Holds 99% of every corpus, with room for a back-translation longer than its source."""
    longest = 0.0
    for stage in config.stages:
        for objective in stage.objectives:
            sides = [side.lengths for side in prepared.stores[objective.text]]
            lengths = np.sum(sides, axis=0) if objective.masked else np.max(sides, axis=0)
            longest = max(longest, float(np.percentile(lengths, 99)))
    return min(max(16 * math.ceil(1.2 * longest / 16), 48), 256)


def _rows(tokens: int, length: int, pretrained: bool) -> int:
    """A small corpus needs many small updates; an accelerator needs enough work in each."""
    wanted = np.clip(6 * math.sqrt(tokens), 4096, 65_536) if on_accelerator() else 1536
    if pretrained:
        wanted = min(wanted, _PRETRAINED_DEVICE_TOKENS * jax.device_count())
    return jax.device_count() * max(1, round(wanted / length / jax.device_count()))
