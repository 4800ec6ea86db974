"""MT alone, on the parallel text (section 5.7.2)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.mt())
