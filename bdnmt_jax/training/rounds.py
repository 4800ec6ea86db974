"""The input pipeline: each round's batches, as a function of (seed, stage, round).

A batch is the rows of `plan.shards` shards, each made from its own lines and random numbers. A
process makes only the shards whose rows it trains on, so its work does not grow with the pod, and
any number of processes makes the same batches.
"""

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

from bdnmt_jax.data.batches import Batch, Rows
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.masking import masked_batch
from bdnmt_jax.data.packing import pack, translation_batch
from bdnmt_jax.data.preparation import Prepared
from bdnmt_jax.data.sampling import stream_lines
from bdnmt_jax.decoding.decoder import Decoded
from bdnmt_jax.model import hosts
from bdnmt_jax.training.objectives import Objective, Tools
from bdnmt_jax.training.optimizer import value_at
from bdnmt_jax.training.plan import Plan, StagePlan

# How much of a round's rows to fill with text. A little under what packing reaches, because one
# row too many costs a whole update.
_FILL = 0.94
_THREADS = 2  # Each makes one round. NumPy leaves them free to run side by side.


class Round(NamedTuple):
    updates: list[Batch]  # Each stacked: (accumulated batches, this process's rows, ...).
    seeds: list[int]  # For each update's dropout.
    examples: int  # Here and below, over all processes.
    tokens: int  # Of the targets, or of the masked text.
    too_long: int  # Examples left out because they do not fit a row.


class _Shard(NamedTuple):
    batches: list[Batch]  # All the round's rows, for each group of objectives that share updates.
    totals: tuple[int, int, int]  # The last three fields of `Round`.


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

    @property
    def generates(self) -> bool:
        """Whether making a round calls `decode`."""
        return any(objective.generates for objective in self.stage.objectives)

    def iterate(self, start: int, stage_plan: StagePlan) -> Iterator[Round]:
        """Every process must take each round, because they agree on its number of updates."""
        counts = self._counts(stage_plan)
        places = np.cumsum(counts, axis=0) - counts

        def shards(i: int) -> list[_Shard]:
            progress = float(stage_plan.progress(i))
            return [self._shard(i, n, places[i], counts[i], progress) for n in self._own_shards]

        # Rounds can be made while the last one trains, unless they need the weights.
        ahead = 0 if self.generates else _THREADS
        made = grain.MapDataset.range(start, stage_plan.rounds).map(shards)
        made_ahead = made.to_iter_dataset(grain.ReadOptions(ahead, ahead))
        return map(self._join, range(start, stage_plan.rounds), made_ahead)

    def pack(
        self, examples: Examples | None, masked: bool, rows: int, rng: np.random.Generator
    ) -> Batch:
        """All the examples as one batch, of a multiple of `rows` rows. No examples give no rows."""
        if examples:
            sides, weights = pack(examples, self.plan.length, rows, rng)
        else:
            none = np.zeros((0, self.plan.length), np.int32)
            sides, weights = [Rows(none, none, none, none)] * 2, none.astype(np.float32)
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
    def _own_rows(self) -> range:
        """Of a batch. If they do not divide evenly, the last processes get rows of padding."""
        rows = math.ceil(self.plan.rows / jax.process_count())
        return range(jax.process_index() * rows, (jax.process_index() + 1) * rows)

    @functools.cached_property
    def _own_shards(self) -> range:
        """Those that hold `_own_rows`. Past the plan's last shard they are empty."""
        first, last = (self._own_rows[end] // self.plan.shard_rows for end in (0, -1))
        return range(first, last + 1)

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

    def _shard(
        self,
        index: int,
        shard: int,
        places: Int[np.ndarray, "objectives"],
        counts: Int[np.ndarray, "objectives"],
        progress: float,
    ) -> _Shard:
        rng = np.random.default_rng([self._seed("round", index), shard])
        shards = self.plan.shards
        starts, ends = (places + counts * min(n, shards) // shards for n in (shard, shard + 1))
        groups: dict[tuple[bool, int], list[Examples]] = {}
        kept = tokens = too_long = 0
        for number, objective in enumerate(self.stage.objectives):
            group = groups.setdefault((objective.masked, 0 if self.stage.mix else number), [])
            start, end = starts[number], ends[number]
            made, skipped = self._examples(objective, number, start, end - start, rng)
            too_long += skipped
            if made is not None and len(examples := self.fitting(made)):
                kept, too_long = kept + len(examples), too_long + len(made) - len(examples)
                tokens += len(examples.sides[-1].values)
                group.append(examples.weighted(float(value_at(objective.weight, progress))))
        rows = self.config.batch.accumulate * self.plan.shard_rows
        batches = [
            self.pack(Examples.concatenate(parts) if parts else None, masked, rows, rng)
            for (masked, _), parts in groups.items()
        ]
        return _Shard(batches, (kept, tokens, too_long))

    def _join(self, index: int, shards: list[_Shard]) -> Round:
        """Each group gets as many updates as its longest shard needs, on whichever process."""
        rows = self.config.batch.accumulate * self.plan.shard_rows
        sizes = np.zeros((self.plan.shards, 3 + len(shards[0].batches)), np.int32)
        for row, shard in zip(sizes[self._own_shards.start :], shards, strict=False):
            row[:] = *shard.totals, *(len(batch.weights) // rows for batch in shard.batches)
        sizes = hosts.largest(sizes)

        timed = []
        for group, count in enumerate(sizes[:, 3:].max(axis=0).tolist()):
            updates = self._updates([shard.batches[group] for shard in shards], count)
            # The groups take turns, each spread evenly over the round.
            timed += [((i + 0.5) / count, update) for i, update in enumerate(updates)]
        updates = [update for _, update in sorted(timed, key=lambda pair: pair[0])]
        rng = np.random.default_rng(self._seed("dropout", index))
        seeds = rng.integers(2**31, size=len(updates)).tolist()
        return Round(updates, seeds, *sizes[:, :3].sum(axis=0).tolist())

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

    def _updates(self, shards: list[Batch], count: int) -> list[Batch]:
        """This process's rows of `count` updates."""
        shape = count, self.config.batch.accumulate, self.plan.shard_rows
        first = self._own_rows.start % self.plan.shard_rows

        def deal(x: np.ndarray) -> np.ndarray:
            # Padding is spread evenly, so that no update is left with only a few sentences.
            gaps = np.linspace(0, len(x), math.prod(shape) - len(x), dtype=int)
            return (np.insert(x, gaps, 0, axis=0) if len(gaps) else x).reshape(*shape, x.shape[-1])

        def join(*parts: np.ndarray) -> np.ndarray:
            x = np.concatenate([deal(part) for part in parts], axis=2)
            return x[:, :, first : first + len(self._own_rows)]

        leaves, tree = jax.tree.flatten(jax.tree.map(join, *shards))
        return [jax.tree.unflatten(tree, update) for update in zip(*leaves, strict=True)]

    def _seed(self, purpose: str, number: int) -> int:
        return zlib.crc32(f"{self.config.seed} {self.stage.name} {purpose} {number}".encode())
