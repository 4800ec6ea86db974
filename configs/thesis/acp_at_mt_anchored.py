"""ACP and Anchored Training, then MT from the anchored ("noisy") source (section 5.9.2)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import ANCHORED, Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.acp(), thesis.at(), thesis.mt(ANCHORED))
