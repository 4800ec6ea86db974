"""A pretrained encoder as the start of both stacks, then MT (section 5.12.2)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant, pretrained=True)
    return thesis.config(thesis.mt())
