"""`bdnmt train`."""

import argparse
from pathlib import Path

from bdnmt_jax.config_files import apply_overrides, load_config
from bdnmt_jax.training.run import train


def run(flags: argparse.Namespace) -> None:
    config = load_config(flags.config)
    apply_overrides(config, flags.overrides)
    task = Path(config.data.dir).resolve().name if config.data.dir else "sample"
    comparisons = train(config, flags.workdir or Path("runs", f"{Path(flags.config).stem}-{task}"))
    for comparison in comparisons:
        print(comparison.report(), end="\n\n")
