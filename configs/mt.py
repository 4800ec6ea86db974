"""Supervised translation from the first language to the second, on `train.*` alone.

    bdnmt train --config=mt --config.data.dir=TASK --config.data.languages=en,fr --config.minutes=15

Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.views import plain
from bdnmt_jax.training.objectives import MT


def get_config() -> ConfigDict:
    config = base_config()
    config.lexicon.slots = "names"
    config.stages = (stage("mt", [MT(plain(0), plain(1))], passes=60, learning_rate=6e-3),)
    return config
