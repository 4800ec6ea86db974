"""MT training speed of the thesis's model, here and in eager float32 PyTorch, side by side.

    python -m benchmarks.train_speed TASK

Both get the same text, dropout, optimiser and target tokens an update. They take turns, the input
pipeline is inside the timing, and padding is not counted.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import jax
import torch
from ml_collections import ConfigDict

from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.preparation import Prepared, prepare
from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding.decoder import Decoder
from bdnmt_jax.model.hardware import compute_dtype, tune_process
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.training.defaults import make_plan
from bdnmt_jax.training.plan import StagePlan
from bdnmt_jax.training.rounds import Rounds
from bdnmt_jax.training.steps import Steps
from benchmarks import torch_peer

DROPOUT = 0.1


def thesis_config(width: int, tokens: int, updates: int) -> ConfigDict:
    config = load_config("mt")
    config.model.update(layout="xlm", width=width, heads=8, encoder_layers=6, decoder_layers=6)
    config.model.update(dropout=DROPOUT, attention_dropout=DROPOUT)
    config.optimizer.update(name="adamw", clip_norm=5.0, label_smoothing=0.0)
    config.batch.update(tokens=tokens, round_updates=updates)
    config.tokenizer.size = 5000
    return config


def compare(config: ConfigDict, prepared: Prepared, turns: int) -> None:
    plan, placement = make_plan(config, prepared, None), Placement()
    model = Transformer(plan.architecture, compute_dtype(plan.precision))
    steps = Steps(model, placement, config)
    state = steps.start(steps.initial_params(0))
    rounds = Rounds(config, config.stages[0], prepared, plan, Decoder(model, placement).decode)
    stream = rounds.iterate(0, StagePlan(turns + 1))

    peer, first_seconds = None, 0.0
    speeds: list[tuple[float, float]] = []
    for _ in range(turns + 1):
        start = time.perf_counter()
        batches = next(stream)
        for update, seed in zip(batches.updates, batches.seeds, strict=True):
            state, *_ = steps.update(state, update, 1e-4, seed)
        jax.block_until_ready(state)
        ours = time.perf_counter() - start

        per_update = batches.tokens / len(batches.updates)
        if peer is None:
            (pairs,) = prepared.stores.values()
            peer, first_seconds = (
                torch_peer.Trainer(plan.architecture, DROPOUT, pairs, per_update),
                ours,
            )
            assert peer.weights == sum(x.size for x in jax.tree.leaves(state.params))
        start = time.perf_counter()
        peer_tokens = peer.train(len(batches.updates))
        speeds.append((batches.tokens / ours, peer_tokens / (time.perf_counter() - start)))

    ours, theirs = map(statistics.median, zip(*speeds[1:], strict=True))
    print(f"{jax.devices()[0].device_kind}, {config.model.width} wide, {per_update:,.0f} a batch")
    print(f"bdnmt_jax (jax {jax.__version__}, {plan.precision}): {ours:,.0f} target tokens/s")
    print(f"PyTorch {torch.__version__} (eager, float32): {theirs:,.0f} target tokens/s")
    print(f"ratio {ours / theirs:.2f}; compiling {first_seconds - batches.tokens / ours:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a folder with train.* in two languages")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--tokens", type=int, default=1152, help="in a batch (about 64 captions)")
    parser.add_argument("--updates", type=int, default=16, help="in a turn")
    parser.add_argument("--turns", type=int, default=3)
    flags = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leaves room for PyTorch.
    tune_process()
    config = thesis_config(flags.width, flags.tokens, flags.updates)
    corpus = config.stages[0].objectives[0].text
    with tempfile.TemporaryDirectory() as folder:
        compare(
            config,
            prepare(config, Task.open(flags.task), [corpus], Path(folder, "data")),
            flags.turns,
        )


if __name__ == "__main__":
    main()
