"""Row 5: row 4, then back-translation of the in-domain corpus that `data.domain` names.

    bdnmt train --config=cuni/row5:small --config.data.dir=TASK --config.data.domain=mono-legal

docs/mining.md describes the recipe.
"""

from ml_collections import ConfigDict

from bdnmt_jax.training.cuni_recipes import cuni_config


def get_config(variant: str = "paper") -> ConfigDict:
    return cuni_config(variant, "mlm", "mt_bt_dn", "bt_dn", "domain")
