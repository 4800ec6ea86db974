"""Training in PyTorch, XLM's way: each update has its own sorted batch, and generates for it."""

import dataclasses
import functools
import itertools

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bdnmt_jax.data.batches import Rows
from bdnmt_jax.data.examples import TOKEN, Examples
from bdnmt_jax.data.masking import masked_batch
from bdnmt_jax.text.subwords import END, PAD
from bdnmt_jax.training.rounds import Rounds
from benchmarks import torch_search
from benchmarks.torch_model import Ids, TorchModel, tensor
from benchmarks.torch_search import padded, sorted_batches


def loss(
    model: TorchModel,
    tags: tuple[int, ...],
    source: Ids,
    target: Ids | None,
    cells: Tensor,
    labels: Tensor,
) -> Tensor:
    """Masked LM if there is no target. Only the flat positions in `cells` get logits."""
    hidden, mask = model.encode(source, tags[0])
    if target is not None:
        hidden, _ = model.decode(target, tags[1], model.read(hidden), mask)
    embedding = "embedding" if target is None else model.target_embedding
    return functional.cross_entropy(model.logits(embedding, hidden.flatten(0, 1)[cells]), labels)


def loss_arguments(
    examples: Examples, mask_rate: float, vocabulary_size: int, rng: np.random.Generator
) -> tuple[Ids, Ids | None, Tensor, Tensor]:
    source, *targets = (padded(side.with_values(side.values[:, TOKEN])) for side in examples.sides)
    if targets:
        (labels,) = targets
        shifted = np.pad(labels[:, :-1], ((0, 0), (1, 0)), constant_values=END)
        cells = np.flatnonzero(labels != PAD)
        return tensor(source), tensor(shifted), tensor(cells), tensor(labels.ravel()[cells])
    real = source != PAD
    rows = Rows(source, real, source, source)  # Masking reads no positions and no tags.
    batch = masked_batch(rows, real.astype(np.float32), mask_rate, vocabulary_size, rng)
    chosen = np.asarray(batch.weights) > 0
    cells = np.arange(len(source))[:, None] * source.shape[1] + batch.columns
    inputs, cells, labels = batch.inputs.tokens, cells[chosen], batch.labels[chosen]
    return tensor(np.asarray(inputs)), None, tensor(np.asarray(cells)), tensor(np.asarray(labels))


class Trainer:
    """Makes its examples with our objective, so it has our anchoring for free."""

    def __init__(self, model: TorchModel, rounds: Rounds, tokens: float, compiled: bool) -> None:
        """An update has `tokens` target tokens, not counting padding."""
        self.model, self.rng = model, np.random.default_rng(0)
        whole_batch = functools.partial(torch_search.decode, model, 2**30)
        self.rounds = dataclasses.replace(rounds, decode=whole_batch)
        (self.objective,) = rounds.stage.objectives
        self.store = rounds.prepared.stores[self.objective.text]
        self.loss = torch.compile(loss, dynamic=True) if compiled else loss
        self.optimizer = torch.optim.AdamW(model.weights.values(), lr=0.0, fused=True)

        sides = self.store[::-1] if self.objective.text.glossed else self.store  # Target last.
        batches = sorted_batches([side.lengths + 1 for side in sides], tokens)
        self.batches = itertools.cycle([batches[i] for i in self.rng.permutation(len(batches))])

    def train(self, updates: int) -> int:
        """Returns the target tokens trained on."""
        config, model, tokens = self.rounds.config, self.model, 0
        tags = tuple(view.tag for view in self.objective.views)
        for lines in itertools.islice(self.batches, updates):
            sample = tuple(side.take(lines) for side in self.store)
            examples = self.objective.examples(sample, self.rounds.tools(self.rng))
            if not len(examples := self.rounds.fitting(examples)):
                continue
            size = model.architecture.vocabulary_size
            arguments = loss_arguments(examples, config.masking.rate, size, self.rng)
            with model.autocast():
                value = self.loss(model, tags, *arguments)
            self.optimizer.zero_grad()
            value.backward()
            torch.nn.utils.clip_grad_norm_(model.weights.values(), config.optimizer.clip_norm)
            self.optimizer.step()
            tokens += len(examples.sides[-1].values)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return tokens
