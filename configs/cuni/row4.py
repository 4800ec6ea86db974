"""Row 4: row 3, then back-translation and denoising without the mined pairs.

    bdnmt train --config=cuni/row4:small --config.data.dir=TASK

docs/mining.md describes the recipe.
"""

from ml_collections import ConfigDict

from bdnmt_jax.training.cuni_recipes import cuni_config


def get_config(variant: str = "paper") -> ConfigDict:
    return cuni_config(variant, "mlm", "mt_bt_dn", "bt_dn")
