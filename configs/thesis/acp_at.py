"""ACP, then Anchored Training, with no parallel text (section 5.8.2)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.acp(), thesis.at())
