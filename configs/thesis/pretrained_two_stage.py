"""A pretrained encoder, trained on as in `sep`, then MT (section 5.12.3)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant, pretrained=True)
    return thesis.config(thesis.tlm("train+mono", "train+pseudo"), thesis.mt())
