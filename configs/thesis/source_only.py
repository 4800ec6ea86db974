"""As `sep`, with more text in the source language alone (section 5.10.1)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "large") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.tlm(source="train+mono"), thesis.mt())
