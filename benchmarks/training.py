"""MT, MLM and the AT iteration against PyTorch, and the input pipeline alone."""

import functools
from collections.abc import Iterator
from typing import Any

import jax

from bdnmt_jax.decoding.decoder import Decoded, Decoder
from bdnmt_jax.model.hardware import compute_dtype, has_bfloat16, on_accelerator
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.training.defaults import make_plan
from bdnmt_jax.training.plan import StagePlan
from bdnmt_jax.training.rounds import Rounds
from bdnmt_jax.training.steps import Steps
from benchmarks import torch_model, torch_training
from benchmarks.timing import Row, Speed, Work, against, take_turns
from benchmarks.workload import Workload

PIPELINE_TOKENS_PER_SECOND = 2e6


class Trainer:
    """What the stage loop does, without its reports and checkpoints."""

    def __init__(self, workload: Workload, name: str) -> None:
        config, prepared = workload.config, workload.prepared
        plan, placement = make_plan(config, prepared, None), Placement(jax.devices()[:1])
        model = Transformer(plan.architecture, compute_dtype(plan.precision))
        self.steps, self.decoder = Steps(model, placement, config), Decoder(model, placement)
        self.state = self.steps.start(workload.untrained.params(placement))
        self.rounds = Rounds(config, workload.stage(name), prepared, plan, self._decode)
        self._stream = self.rounds.iterate(0, StagePlan(workload.sizes.turns + 2))
        self.tokens_per_update = 0.0

    def train(self) -> int:
        """One round. The learning rate is 0, so that translations keep their length."""
        batches = next(self._stream)
        for update, seed in zip(batches.updates, batches.seeds, strict=True):
            self.state, *_ = self.steps.update(self.state, update, 0.0, seed)
        jax.block_until_ready(self.state)
        self.tokens_per_update = batches.tokens / len(batches.updates)
        return batches.tokens

    def _decode(self, *arguments: Any, **options: Any) -> Decoded:
        return self.decoder.decode(self.state.params, *arguments, **options, often=True)


def training(name: str, workload: Workload) -> Iterator[Row]:
    ours, sizes = Trainer(workload, name), workload.sizes

    def peer(compiled: bool) -> Work:
        @functools.cache  # Made in its first turn, when the size of our updates is known.
        def trainer() -> torch_training.Trainer:
            model = torch_model.TorchModel(
                ours.rounds.plan.architecture,
                ours.state.params,
                workload.config.model.dropout,
                has_bfloat16(),
            )
            return torch_training.Trainer(model, ours.rounds, ours.tokens_per_update, compiled)

        return lambda: trainer().train(sizes.updates)

    systems = {"ours": ours.train, "pytorch": peer(compiled=False)}
    required = {"pytorch": 2.0 if name != "at" else 5.0 if on_accelerator() else 2.5}
    if on_accelerator() and name != "at":
        systems["torch.compile"], required["torch.compile"] = peer(compiled=True), 1.0
    speeds = take_turns(systems, sizes.turns)
    for system, ratio in required.items():
        yield against(f"{name}/{system}", speeds["ours"], speeds[system], ratio)


def pipeline(workload: Workload) -> Iterator[Row]:
    """Sampling, anchoring, masking and packing, with nothing to wait for."""
    config = workload.with_batch(workload.sizes.pipeline_tokens)
    plan = make_plan(config, workload.prepared, None)

    def read(name: str) -> int:
        rounds = Rounds(config, workload.stage(name), workload.prepared, plan, _no_decoder)
        return sum(batches.tokens for batches in rounds.iterate(0, StagePlan(4)))

    systems = {name: functools.partial(read, name) for name in ("mt", "mlm")}
    for name, speed in take_turns(systems, workload.sizes.turns).items():
        yield against(f"pipeline/{name}", speed, Speed(PIPELINE_TOKENS_PER_SECOND), 1.0)


def _no_decoder(*_: Any) -> Decoded:
    raise AssertionError("These objectives translate nothing.")
