"""The input pipeline: each round's batches, as a function of (seed, stage, round)."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import grain
import jax
import numpy as np
from jaxtyping import Int
from ml_collections import ConfigDict

from bdnmt_jax.data.batches import Batch
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.masking import masked_batch
from bdnmt_jax.data.packing import pack, translation_batch
from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.sampling import stream_lines
from bdnmt_jax.decoding.decoder import Decoded
from bdnmt_jax.training.objectives import Objective, Tools
from bdnmt_jax.training.optimizer import value_at
from bdnmt_jax.training.plan import Plan, StagePlan

_FILL = 0.9  # About how much of a packed row holds text.


class Round(NamedTuple):
    updates: list[Batch]  # Each stacked: (accumulated batches, rows, ...).
    seeds: list[int]  # For each update's dropout.
    examples: int
    tokens: int  # Of the targets, or of the masked text.
    too_long: int  # Examples left out because they do not fit a row.


@dataclasses.dataclass(frozen=True)
class Rounds:
    """The rounds of one stage. They hold no state, so a resume can start at any of them."""

    config: ConfigDict
    stage: ConfigDict
    prepared: Prepared
    plan: Plan
    decode: Callable[..., Decoded]

    @functools.cached_property
    def tokens(self) -> float:
        """In a round."""
        batch = self.config.batch
        return float(
            _FILL * self.plan.rows * self.plan.length * batch.accumulate * batch.round_updates
        )

    @functools.cached_property
    def most(self) -> int:
        """How many rounds make the stage's `passes`."""
        tokens = {
            objective.text: length * len(self.prepared.stores[objective.text][0])
            for objective, length in zip(self.stage.objectives, self._lengths, strict=True)
        }
        return math.ceil(self.stage.passes * sum(tokens.values()) / self.tokens)

    def iterate(self, start: int, stage_plan: StagePlan) -> Iterator[Round]:
        counts = self._counts(stage_plan)
        places = np.cumsum(counts, axis=0) - counts
        rounds = grain.MapDataset.range(start, stage_plan.rounds).map(
            lambda i: self._round(i, places[i], counts[i], float(stage_plan.progress(i)))
        )
        # A round can be made while the last one trains, unless it needs the weights.
        ahead = int(not any(objective.generates for objective in self.stage.objectives))
        return iter(rounds.to_iter_dataset(grain.ReadOptions(ahead, ahead)))

    def pack(self, examples: Examples, masked: bool, rows: int, rng: np.random.Generator) -> Batch:
        """All the examples as one batch, of a multiple of `rows` rows."""
        sides, weights = pack(examples, self.plan.length, rows, rng)
        if masked:
            masking, size = self.config.masking, self.prepared.assets.tokenizer.size
            return masked_batch(sides[0], weights, masking.rate, size, rng, masking.alpha)
        return translation_batch(sides[0], sides[1], weights)

    def fitting(self, examples: Examples) -> Examples:
        return examples.take(np.flatnonzero(examples.lengths.max(axis=1) <= self.plan.length))

    def tools(self, rng: np.random.Generator) -> Tools:
        return Tools(
            self.prepared.assets, rng, self.plan.length, self.config.lexicon.redraw, self.decode
        )

    @functools.cached_property
    def _lengths(self) -> list[float]:
        """About how many tokens of a row each objective's example takes."""
        lengths = []
        for objective in self.stage.objectives:
            means = [
                len(side.values) / len(side) + 1 for side in self.prepared.stores[objective.text]
            ]
            lengths.append(sum(means) if objective.masked else max(means))
        return lengths

    def _counts(self, stage_plan: StagePlan) -> Int[np.ndarray, "rounds objectives"]:
        """How many lines each objective reads in each round."""
        progress = stage_plan.progress(np.arange(stage_plan.rounds))
        shares = np.stack(
            [
                value_at(objective.share, progress) * (value_at(objective.weight, progress) > 0)
                for objective in self.stage.objectives
            ],
            axis=1,
        )
        lines = [len(self.prepared.stores[each.text][0]) for each in self.stage.objectives]
        shares *= np.array(lines, float) ** self.stage.sampling
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
        return np.ceil(shares * self.tokens / self._lengths).astype(np.int64)

    def _round(
        self,
        index: int,
        places: Int[np.ndarray, "objectives"],
        counts: Int[np.ndarray, "objectives"],
        progress: float,
    ) -> Round:
        rng = np.random.default_rng(self._seed("round", index))
        groups: dict[tuple[bool, int], list[Examples]] = {}
        kept = tokens = too_long = 0
        for number, objective in enumerate(self.stage.objectives):
            made, skipped = self._examples(objective, number, places[number], counts[number], rng)
            too_long += skipped
            if made is not None and len(examples := self.fitting(made)):
                kept, too_long = kept + len(examples), too_long + len(made) - len(examples)
                tokens += len(examples.sides[-1].values)
                weighted = examples.weighted(float(value_at(objective.weight, progress)))
                group = objective.masked, 0 if self.stage.mix else number
                groups.setdefault(group, []).append(weighted)

        timed = []
        for (masked, _), parts in groups.items():
            updates = self._updates(Examples.concatenate(parts), masked, rng)
            # The groups take turns, each spread evenly over the round.
            timed += [((i + 0.5) / len(updates), update) for i, update in enumerate(updates)]
        updates = [update for _, update in sorted(timed, key=lambda pair: pair[0])]
        seeds = rng.integers(2**31, size=len(updates)).tolist()
        return Round(updates, seeds, kept, tokens, too_long)

    def _examples(
        self, objective: Objective, number: int, place: int, count: int, rng: np.random.Generator
    ) -> tuple[Examples | None, int]:
        """The objective's examples, and how many lines were too long to make one from."""
        if not count:
            return None, 0
        store = self.prepared.stores[objective.text]
        lines = stream_lines(len(store[0]), self._seed("order", number), place, count)
        fits = store[0].offsets[lines + 1] - store[0].offsets[lines] < self.plan.length
        sample = tuple(side.take(lines[fits]) for side in store)
        examples = objective.examples(sample, self.tools(rng)) if fits.any() else None
        return examples, len(lines) - len(sample[0])

    def _updates(self, examples: Examples, masked: bool, rng: np.random.Generator) -> list[Batch]:
        shape = self.config.batch.accumulate, self.plan.rows
        batch = self.pack(examples, masked, math.prod(shape), rng)
        leaves, tree = jax.tree.flatten(batch)
        stacked = [x.reshape(-1, *shape, x.shape[-1]) for x in leaves]
        return [jax.tree.unflatten(tree, update) for update in zip(*stacked, strict=True)]

    def _seed(self, purpose: str, number: int) -> int:
        return zlib.crc32(f"{self.config.seed} {self.stage.name} {purpose} {number}".encode())
