"""Row 1, MT-BT-DN: mined pairs, back-translation and denoising, without pretraining.

    bdnmt train --config=cuni/row1:small --config.data.dir=TASK

docs/mining.md describes the recipe.
"""

from ml_collections import ConfigDict

from bdnmt_jax.training.cuni_recipes import cuni_config


def get_config(variant: str = "paper") -> ConfigDict:
    return cuni_config(variant, "mt_bt_dn")
