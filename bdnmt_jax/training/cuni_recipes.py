"""What the configs in `configs/cuni/` share: section 5 of Kvapilíková and Bojar (2022)."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ml_collections import ConfigDict, FieldReference

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.views import plain
from bdnmt_jax.errors import UserError
from bdnmt_jax.training import xlm_recipes as xlm
from bdnmt_jax.training.objectives import MLM, MinedMT, Objective

_MBART = "facebook/mbart-large-50"
_PAIR = plain(0), plain(1)
# Passes and learning rate of each stage of the `small` variant.
_SMALL = {
    "mlm": (1, 3e-3),
    "mt_bt_dn": (4, 6e-3),
    "bt_dn": (1, 2e-3),
    "domain": (1, 1e-3),
}


class _Following(FieldReference):
    """Until it is set, a value computed from another setting, which a flag may yet change."""

    def __init__(self, config: ConfigDict, key: str, compute: Callable[[Any], Any]) -> None:
        super().__init__(None, field_type=object)
        self._setting, self._compute = config.get_ref(key), compute

    def get(self) -> Any:
        return self._compute(self._setting.get()) if self.empty() else super().get()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)  # The base class would leave this one's fields out of a copy.


def cuni_config(variant: str, *names: str) -> ConfigDict:
    """The named stages, with the paper's settings or, for `small`, with ones that suit a CPU."""
    if variant not in ("paper", "small"):
        raise UserError(f"There is no variant {variant!r}. Choose paper or small.")
    config = base_config() if variant == "small" else _paper_config()
    if variant == "small":
        config.lexicon.slots = "names"  # The dictionary helps to mine, but not to translate.
    config.evaluation.beam = 6
    if "domain" in names:
        with config.unlocked():
            config.data.domain = "mono-legal"  # The corpus of the last stage.

    stages: list[ConfigDict] = []
    for name in names:
        first = not any(earlier.name != "mlm" for earlier in stages)
        settings = _small_settings(name, first) if variant == "small" else _paper_settings(name)
        stages.append(stage(name, (), **settings))
        stages[-1].objectives = _objectives(name, config)
    config.stages = tuple(stages)
    if names[0] == "mlm" and names[1:]:
        config.stages = _Following(
            config, "init_from", functools.partial(_remaining, config.stages)
        )
    return config


def _remaining(stages: tuple[ConfigDict, ...], init_from: str) -> tuple[ConfigDict, ...]:
    """Without the first, `mlm`, if the run starts from a model that has had it."""
    return stages[1:] if init_from else stages


def _objectives(name: str, config: ConfigDict) -> tuple[Objective, ...] | FieldReference:
    back = xlm.back_translation(*_PAIR)
    denoising = [dataclasses.replace(each, weight=1.0) for each in xlm.denoising(*_PAIR)]
    if name == "mlm":
        return _Following(config.data, "languages", _masked)
    if name == "domain":
        return _Following(
            config.data,
            "domain",
            lambda corpus: tuple(dataclasses.replace(each, corpus=corpus) for each in back),
        )
    mined = [MinedMT(*_PAIR), MinedMT(*_PAIR[::-1])] if name == "mt_bt_dn" else []
    return (*mined, *back, *denoising)


def _masked(languages: Sequence[str]) -> tuple[Objective, ...]:
    """Their shares are equal, so the smaller corpora are up-sampled to match the largest."""
    return tuple(MLM(plain(language), stream=True) for language in range(len(languages) or 2))


def _paper_config() -> ConfigDict:
    """The paper does not give the model's size or the learning rate, so these are XLM's."""
    config = xlm.xlm_config()
    config.model.update(width=1024, heads=8, encoder_layers=6, decoder_layers=6)
    config.model.attention_dropout = 0.1
    config.tokenizer.size = 55_000
    config.tokenizer.model = _Following(
        config, "init_from", lambda run: "" if run or config.pretrained else _MBART
    )
    config.data.max_length = 256
    config.batch.update(tokens=4 * 3450, accumulate=2)
    config.evaluation.update(criterion="bleu", lines=1000)
    config.mining.update(evidence="encoder", encoder="FacebookAI/xlm-mlm-100-1280", top=400_000)
    config.mining.update(whiten=False, check_numbers=False)
    return config


def _paper_settings(name: str) -> dict[str, Any]:
    settings = {"learning_rate": 1e-4, "warmup": 4000, "decay": "inverse_sqrt", "mix": False}
    if name == "domain":
        # It lowers the score on general text, so `valid` must not choose its weights.
        return settings | {"passes": 2, "evaluations": 0, "time_share": 0.2}
    return settings | {"passes": 20, "evaluations": 200, "patience": 10}


def _small_settings(name: str, first: bool) -> dict[str, Any]:
    """Whichever stage is the `first` to translate gets as much training as `mt_bt_dn`."""
    passes, rate = _SMALL["mt_bt_dn" if first and name == "bt_dn" else name]
    settings = {"passes": passes, "time_share": passes, "learning_rate": rate, "warmup": 30}
    return settings | {"evaluations": int(name not in ("mlm", "domain"))}
