"""MLM on the monolingual text that ACP+AT gets, then MT (section 5.9.1)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.mlm("mono"), thesis.mt())
