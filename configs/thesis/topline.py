"""As `sep`, with true target text in place of the pseudo text (section 5.7.4)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.tlm("train+mono", "train+mono"), thesis.mt())
