"""Pseudo-parallel text taken for parallel: it joins MLM and TLM. Then MT (section 5.11)."""

from ml_collections import ConfigDict

from bdnmt_jax.training.thesis_recipes import Thesis


def get_config(variant: str = "base") -> ConfigDict:
    thesis = Thesis(variant)
    tlm = thesis.tlm("train+mono", "train+pseudo", pairs="train+pseudo")
    return thesis.config(tlm, thesis.mt())
