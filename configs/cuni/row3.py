"""Row 3, XLM + MT-BT-DN: masked LM, then mined pairs, back-translation and denoising.

    bdnmt train --config=cuni/row3:small --config.data.dir=TASK

docs/mining.md describes the recipe.
"""

from ml_collections import ConfigDict

from bdnmt_jax.training.cuni_recipes import cuni_config


def get_config(variant: str = "paper") -> ConfigDict:
    return cuni_config(variant, "mlm", "mt_bt_dn")
