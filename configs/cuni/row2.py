"""Row 2, XLM + BT-DN: masked LM, then back-translation and denoising. It mines nothing.

    bdnmt train --config=cuni/row2:small --config.data.dir=TASK

docs/mining.md describes the recipe.
"""

from ml_collections import ConfigDict

from bdnmt_jax.training.cuni_recipes import cuni_config


def get_config(variant: str = "paper") -> ConfigDict:
    return cuni_config(variant, "mlm", "bt_dn")
