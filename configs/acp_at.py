"""The recommended recipe for two monolingual corpora and a dictionary: ACP, then AT.

    bdnmt train --config=acp_at --config.data.dir=TASK --config.minutes=20

One model learns both directions. It reads anchored text and writes real text. Between the two
published stages it learns to restore text from its gloss, which gives AT a translator to start
from. Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.training.objectives import MLM, AnchoredTraining, DictionaryBackTranslation


def get_config() -> ConfigDict:
    config = base_config()
    directions = [(anchored(0), plain(1)), (anchored(1), plain(0))]
    noise = Noise(shuffle=3)
    config.stages = (
        stage(
            "acp",
            [MLM(anchored(0)), MLM(anchored(1))],
            time_share=0.04,
            passes=4,
            learning_rate=3e-3,
            warmup=30,
            decay=1.0,
            evaluations=0,
        ),
        stage(
            "gloss",
            [DictionaryBackTranslation(*direction, noise) for direction in directions],
            time_share=0.28,
            passes=10,
            learning_rate=6e-3,
            warmup=50,
            decay=((0.0, 1.0), (0.6, 1.0), (1.0, 0.5)),
            evaluations=1,
        ),
        stage(
            "at",
            [AnchoredTraining(*direction, noise) for direction in directions],
            time_share=0.68,
            passes=40,
            learning_rate=4e-3,
            warmup=20,
        ),
    )
    return config
