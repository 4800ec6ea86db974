"""What the configs in `configs/thesis/` share: Appendix C of Tikhonov (2023)."""

import dataclasses
from collections.abc import Sequence

from ml_collections import ConfigDict

from bdnmt_jax.config import stage
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.views import View, anchored, plain
from bdnmt_jax.errors import UserError
from bdnmt_jax.training import xlm_recipes as xlm
from bdnmt_jax.training.objectives import MLM, MT, TLM, Denoising, Objective

SOURCE, TARGET, ANCHORED = plain(0), plain(1), anchored(0)
_SIZES = {"base": (256, 5_000), "large": (512, 7_000)}  # Width and pieces.
_EPOCHS = 1000


@dataclasses.dataclass(frozen=True)
class Thesis:
    """Builds the stages of one variant, and a config from them.

    `base` has the settings of the thesis's sections 5.7 to 5.9, and `large` those of 5.10. `small`
    has the model and schedule that suit ten minutes on a CPU. `pretrained` is for section 5.12.
    """

    variant: str
    pretrained: bool = False

    def __post_init__(self) -> None:
        if self.variant not in (*_SIZES, "small"):
            raise UserError(f"There is no variant {self.variant!r}. Choose base, large or small.")

    def config(self, *stages: ConfigDict) -> ConfigDict:
        own_model = self.variant == "small" and not self.pretrained
        config = xlm.published_config() if own_model else xlm.xlm_config()
        config.stages = stages
        config.evaluation.update(chrf_beta=3, beam=1)
        if self.variant == "small":
            config.minutes = 10.0
        else:
            config.batch.tokens = 512 if self.pretrained else 2048  # About 16 and 64 sentences.
            config.optimizer.beta2 = 0.999
            config.evaluation.lines = 1000
        if self.pretrained:
            config.pretrained = "FacebookAI/xlm-mlm-17-1280"
            config.model.dropout = 0.3
            if self.variant == "small":
                config.pretrained = "FacebookAI/xlm-roberta-base"
                config.model.update(encoder_layers=2, decoder_layers=2, dropout=0.1)
        elif self.variant != "small":
            width, config.tokenizer.size = _SIZES[self.variant]
            config.model.update(width=width, heads=8, encoder_layers=6, decoder_layers=6)
            config.model.attention_dropout = 0.1
            config.optimizer.weight_decay = 0.1
        return config

    def mlm(self, corpus: str) -> ConfigDict:
        return self._pretraining("mlm", [_mlm(SOURCE, corpus), _mlm(TARGET, corpus)])

    def tlm(self, source: str = "train", target: str = "train", pairs: str = "train") -> ConfigDict:
        """MLM on each language's corpus, and TLM on the corpus of pairs."""
        masked = _mlm(SOURCE, source), _mlm(TARGET, target), TLM(SOURCE, TARGET, corpus=pairs)
        return self._pretraining("tlm", masked)

    def acp(self) -> ConfigDict:
        return self._pretraining("acp", [_mlm(ANCHORED, "mono"), _mlm(TARGET, "mono")])

    def at(self) -> ConfigDict:
        noise = Noise(drop=0.1, blank=0.1, whole_words=False)
        # The thesis fades it over 100,000 and 300,000 iterations, at about 900 an epoch.
        fade = xlm.FADE if self.variant == "small" else ((0.0, 1.0), (0.11, 0.1), (0.33, 0.0))
        denoising = [Denoising(view, noise, weight=fade) for view in (ANCHORED, TARGET)]
        return self._translation("at", xlm.back_translation(ANCHORED, TARGET) + denoising)

    def mt(self, source: View = SOURCE) -> ConfigDict:
        return self._translation("mt", [MT(source, TARGET)])

    def _pretraining(self, name: str, objectives: Sequence[Objective]) -> ConfigDict:
        return self._scheduled(xlm.masked(name, objectives, time_share=0.5))

    def _translation(self, name: str, objectives: Sequence[Objective]) -> ConfigDict:
        return self._scheduled(xlm.translation(name, objectives, time_share=0.5))

    def _scheduled(self, small: ConfigDict) -> ConfigDict:
        if self.variant == "small":
            return small
        return stage(
            small.name,
            small.objectives,
            passes=_EPOCHS,
            learning_rate=1e-5 if self.pretrained else 1e-4,
            warmup=0,
            decay=1.0,
            evaluations=_EPOCHS,
            patience=11,  # XLM's patience of 10 stops at the eleventh miss.
            mix=False,
        )


def _mlm(view: View, corpus: str) -> MLM:
    return MLM(view, stream=True, corpus=corpus)
