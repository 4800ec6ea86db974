"""`acp_at` for 32 accelerators, such as a TPU v4-64, and some billions of words a language.

    bdnmt train --config=pod --config.data.dir=gs://BUCKET/TASK --workdir=gs://BUCKET/RUN \
        --coordinator=auto

The mesh is 4 (data) × 8 (fsdp). The global batch is 2,048 rows of 128 tokens, 64 on each device.
The sizes and learning rates are customary ones: they have not been tuned or run at this scale.
See docs/scaling.md.
"""

from ml_collections import ConfigDict

from bdnmt_jax.config_files import load_config


def get_config() -> ConfigDict:
    config = load_config("acp_at")
    config.data.max_length = 128
    config.tokenizer.size = 64_000
    config.model.update(width=1280, heads=16, encoder_layers=16, decoder_layers=6)
    config.mesh.update(fsdp=8, remat=True)
    config.batch.tokens = 2048 * 128
    config.evaluation.lines = 2000
    acp, gloss, at = config.stages
    acp.update(passes=2.0, learning_rate=1e-3, warmup=1000, evaluations=10, time_share=0.3)
    # The gloss is made of a sample of each corpus, so it lasts for only a few hundred updates.
    gloss.update(passes=4.0, learning_rate=1e-3, time_share=0.05)
    at.update(passes=2.0, learning_rate=5e-4, warmup=500, time_share=0.65)
    at.update(evaluations=40, patience=8)
    return config
