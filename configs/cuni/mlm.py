"""Masked LM on every language in `data.languages`, to start several bilingual models from.

    bdnmt train --config=cuni/mlm:small --config.data.dir=TASK --config.data.languages=en,uk,kk,ka

docs/mining.md describes the recipe.
"""

from ml_collections import ConfigDict

from bdnmt_jax.training.cuni_recipes import cuni_config


def get_config(variant: str = "paper") -> ConfigDict:
    return cuni_config(variant, "mlm")
