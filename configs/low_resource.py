"""The recommended recipe for a little parallel text, more monolingual text and a dictionary.

    bdnmt train --config=low_resource --config.data.dir=TASK --config.minutes=20

This is `acp_at` without ACP, and with true pairs in each stage. One model learns both directions.
`low_resource:no_dictionary` is for a pair that has no dictionary. Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from bdnmt_jax.config import base_config, stage
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.views import View, plain
from bdnmt_jax.errors import UserError
from bdnmt_jax.training.objectives import (
    MT,
    AnchoredTraining,
    BackTranslation,
    DictionaryBackTranslation,
    Objective,
)

_SAMPLING = 0.5  # So that a few true pairs are not repeated until they are learnt by heart.


def get_config(variant: str = "") -> ConfigDict:
    if variant not in ("", "no_dictionary"):
        raise UserError(f"There is no variant {variant!r}. The only one is no_dictionary.")
    config = base_config()
    directions = [(View(source, anchored=not variant), plain(1 - source)) for source in (0, 1)]
    # Noise also tells the model that a source is synthetic (Caswell et al. 2019).
    noise = Noise(shuffle=3)
    true: list[Objective] = [MT(*direction, share=2.0) for direction in directions]
    glossed = [DictionaryBackTranslation(*direction, noise) for direction in directions]
    back = BackTranslation if variant else AnchoredTraining
    if variant:
        config.lexicon.slots = "names"
    config.stages = (
        stage(
            "start",
            true if variant else true + glossed,
            time_share=0.35,
            passes=20 if variant else 10,
            learning_rate=6e-3,
            warmup=50,
            decay=((0.0, 1.0), (0.6, 1.0), (1.0, 0.5)),
            evaluations=1,
            sampling=_SAMPLING,
        ),
        stage(
            "back",
            true + [back(*direction, noise) for direction in directions],
            time_share=0.65,
            passes=40,
            learning_rate=4e-3,
            warmup=20,
            evaluations=3,
            sampling=_SAMPLING,
        ),
    )
    return config
