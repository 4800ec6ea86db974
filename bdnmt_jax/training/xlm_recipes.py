"""What the published recipes share: XLM's objectives, on a schedule scaled to a small corpus."""

from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.views import View
from bdnmt_jax.training.objectives import MLM, BackTranslation, Denoising, Objective

FADE = (0.0, 1.0), (0.33, 0.1), (1.0, 0.0)  # Of denoising, as back-translation takes over.
_SCHEDULE: dict[str, Any] = {"passes": 100, "learning_rate": 4e-3, "warmup": 40, "mix": False}


def published_config() -> ConfigDict:
    """The papers' use of the dictionary, with this project's model and optimiser."""
    config = base_config()
    config.lexicon.update(anchors="most_frequent", slots="none")
    return config


def xlm_config() -> ConfigDict:
    """The same with XLM's model and optimiser, which need many times more updates."""
    config = published_config()
    config.model.layout = "xlm"
    config.optimizer.update(name="adamw", weight_decay=0.0, clip_norm=5.0, label_smoothing=0.0)
    return config


def pretraining(name: str, views: Sequence[View]) -> ConfigDict:
    return masked(name, [MLM(view, stream=True) for view in views], time_share=0.27)


def masked(name: str, objectives: Sequence[Objective], time_share: float) -> ConfigDict:
    return stage(name, objectives, time_share=time_share, decay=1.0, evaluations=1, **_SCHEDULE)


def translation(name: str, objectives: Sequence[Objective], time_share: float) -> ConfigDict:
    return stage(name, objectives, time_share=time_share, evaluations=3, **_SCHEDULE)


def denoising(*views: View) -> list[Objective]:
    noise = Noise(shuffle=3, drop=0.1, blank=0.1, whole_words=False)
    return [Denoising(view, noise, weight=FADE) for view in views]


def back_translation(first: View, second: View) -> list[Objective]:
    return [BackTranslation(first, second), BackTranslation(second, first)]
