"""Configs small enough to train in seconds, and what their runs store."""

import json

import jax

from bdnmt_jax.config import stage
from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.views import plain
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.training.objectives import MT


def small(task, name="mt", stages=None):
    config = load_config(name)
    config.data.update(dir=str(task), max_length=48)
    config.tokenizer.size = 512
    config.model.update(width=16, heads=2, encoder_layers=1, decoder_layers=1, precision="float32")
    config.batch.update(tokens=384, round_updates=4, decode_tokens=256)
    config.evaluation.lines = 8
    config.minutes = 0.0
    for each in config.stages:
        each.update(passes=0.5, evaluations=min(each.evaluations, 1))
    config.stages = stages or config.stages
    return config


def mt_stage(name="mt", **settings):
    return stage(name, [MT(plain(0), plain(1))], **{"passes": 1, "learning_rate": 1e-3} | settings)


def weights(run):
    return jax.device_get(ModelFolder.open(run).params(Placement()))


def records(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
