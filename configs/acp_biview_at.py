"""Bi-view Anchored Training (Duan et al. 2020), with both views in one model.

    bdnmt train --config=acp_biview_at --config.data.dir=TASK --config.minutes=10

Each view is first trained as in `acp_at_published`. Then each also learns from the other's
translations.
"""

from ml_collections import ConfigDict

from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.training import xlm_recipes as xlm
from bdnmt_jax.training.objectives import AnchoredTraining


def get_config() -> ConfigDict:
    config = xlm.published_config()
    target_view, source_view = (anchored(0), plain(1)), (anchored(1), plain(0))
    views = target_view + source_view
    within = xlm.back_translation(*target_view) + xlm.back_translation(*source_view)
    across = [AnchoredTraining(*target_view), AnchoredTraining(*source_view)]
    config.stages = (
        xlm.pretraining("acp", views),
        xlm.translation("at", within + xlm.denoising(*views), 0.45),
        xlm.translation("biview", within + across, 0.28),
    )
    return config
