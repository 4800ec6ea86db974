"""Pseudo-parallel text kept separate: it joins MLM but not TLM. Then MT (section 5.7.3)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    return thesis.config(thesis.tlm("train+mono", "train+pseudo"), thesis.mt())
