"""A config whose model ends up copying, to see which checkpoint the round trip chooses.

    bdnmt train --config=benchmarks/collapse.py --config.data.dir=TASK --config.init_from=RUN:gloss

`valid` decides nothing here, but its scores are logged beside the round trip's.
"""

import dataclasses

from ml_collections import ConfigDict

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.training.objectives import MT, AnchoredTraining, Tools


@dataclasses.dataclass(frozen=True)
class Copying(MT):
    """Teaches the model to answer with the source sentence itself."""

    @property
    def text(self) -> Corpus:
        return Corpus("mono", (self.source.language,))

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        return super().examples(sample * 2, tools)


def get_config() -> ConfigDict:
    config = base_config()
    config.evaluation.update(criterion="round_trip", lines=300)
    directions = [(anchored(0), plain(1)), (anchored(1), plain(0))]
    early, late = ((0.6, 1.0), (0.8, 0.0)), ((0.6, 0.0), (0.8, 1.0))
    objectives = [AnchoredTraining(*each, Noise(shuffle=3), share=early) for each in directions]
    objectives += [Copying(*each, share=late) for each in directions]
    decay = ((0.0, 1.0), (0.6, 0.1), (0.7, 1.0))
    config.stages = (
        stage("at", objectives, passes=1.5, learning_rate=3e-3, warmup=20, decay=decay),
    )
    return config
