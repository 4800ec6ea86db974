"""Unsupervised translation as in XLM (Lample and Conneau 2019): no dictionary, no parallel text.

    bdnmt train --config=unsupervised --config.data.dir=TASK --config.minutes=10

A dictionary in the task folder serves only the baselines.
"""

from ml_collections import ConfigDict

from bdnmt_jax.data.views import plain
from bdnmt_jax.training import xlm_recipes as xlm


def get_config() -> ConfigDict:
    config = xlm.published_config()
    views = plain(0), plain(1)
    config.stages = (
        xlm.pretraining("mlm", views),
        xlm.translation("bt", xlm.back_translation(*views) + xlm.denoising(*views), 0.73),
    )
    return config
