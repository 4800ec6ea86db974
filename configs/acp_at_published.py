"""ACP and Anchored Training as published (Duan et al. 2020), from the first language to the second.

    bdnmt train --config=acp_at_published --config.data.dir=TASK --config.minutes=10

This is XLM's unsupervised recipe with the source corpus anchored.
"""

from ml_collections import ConfigDict

from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.training import xlm_recipes as xlm


def get_config() -> ConfigDict:
    config = xlm.published_config()
    views = anchored(0), plain(1)
    config.stages = (
        xlm.pretraining("acp", views),
        xlm.translation("at", xlm.back_translation(*views) + xlm.denoising(*views), 0.73),
    )
    return config
