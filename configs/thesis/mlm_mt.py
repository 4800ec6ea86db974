"""MLM on the two sides of the parallel text, then MT (section 5.7.2)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.mlm("train"), thesis.mt())
