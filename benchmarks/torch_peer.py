"""The thesis's model in eager PyTorch, trained the usual way: padded, length-sorted batches."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, PAD


class Block(nn.Module):
    def __init__(self, size: Architecture, dropout: float, decoder: bool) -> None:
        super().__init__()
        width, hidden = size.width, size.width * size.feed_forward_ratio
        self.heads, self.dropout = size.heads, dropout
        self.attentions = nn.ModuleList(
            nn.ModuleList(nn.Linear(width, width) for _ in range(4)) for _ in range(1 + decoder)
        )
        self.feed_forward = nn.Sequential(
            nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width, 1e-12) for _ in range(2 + decoder))

    def forward(self, x: torch.Tensor, mask: torch.Tensor, source: torch.Tensor | None):
        causal = source is not None
        x = self._add(0, x, self._attend(0, x, x, None if causal else mask))
        if causal:
            x = self._add(1, x, self._attend(1, x, source, mask))
        return self._add(-1, x, self.feed_forward(x))

    def _add(self, index: int, x: torch.Tensor, branch: torch.Tensor) -> torch.Tensor:
        return self.norms[index](x + functional.dropout(branch, self.dropout))

    def _attend(
        self, index: int, x: torch.Tensor, memory: torch.Tensor, mask: torch.Tensor | None
    ) -> torch.Tensor:
        *projections, output = self.attentions[index]
        heads = (
            project(y).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project, y in zip(projections, (x, memory, memory), strict=True)
        )
        mixed = functional.scaled_dot_product_attention(
            *heads, mask, dropout_p=self.dropout, is_causal=mask is None
        )
        return output(mixed.transpose(1, 2).flatten(2))


class Stack(nn.Module):
    def __init__(self, size: Architecture, dropout: float, decoder: bool) -> None:
        super().__init__()
        self.dropout = dropout
        self.tokens, self.positions, self.tags = (
            nn.Embedding(rows, size.width)
            for rows in (size.vocabulary_size, size.max_positions, size.tags)
        )
        for table in self.tokens, self.positions, self.tags:
            nn.init.normal_(table.weight, std=size.width**-0.5)
        self.bias = nn.Parameter(torch.zeros(size.vocabulary_size))
        self.norm = nn.LayerNorm(size.width, 1e-12)
        layers = size.decoder_layers if decoder else size.encoder_layers
        self.blocks = nn.ModuleList(Block(size, dropout, decoder) for _ in range(layers))

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, source: torch.Tensor | None = None):
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]] + self.tags.weight[0]
        x = functional.dropout(self.norm(x), self.dropout)
        for block in self.blocks:
            x = block(x, mask, source)
        return x


class Trainer:
    def __init__(
        self, size: Architecture, dropout: float, pairs: tuple[Ragged, ...], tokens: float
    ) -> None:
        """An update has `tokens` target tokens, not counting padding."""
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.model = nn.ModuleList(Stack(size, dropout, d) for d in (False, True)).to(self.device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4, fused=True)
        self.batches = _batches(*(side.append(END) for side in pairs), tokens)

    @property
    def weights(self) -> int:
        return sum(weights.numel() for weights in self.model.parameters())

    def train(self, updates: int) -> int:
        """Returns the target tokens trained on."""
        encoder, decoder = self.model
        tokens = 0
        for arrays in itertools.islice(self.batches, updates):
            source, labels = (torch.from_numpy(x).long().to(self.device) for x in arrays)
            mask = (source != PAD)[:, None, None]
            hidden = decoder(
                functional.pad(labels[:, :-1], (1, 0), value=END), mask, encoder(source, mask)
            )
            logits = functional.linear(hidden, decoder.tokens.weight, decoder.bias)
            loss = functional.cross_entropy(logits.flatten(0, 1), labels.ravel(), ignore_index=PAD)
            self.optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.model.parameters(), 5.0)
            self.optimizer.step()
            tokens += int((arrays[1] != PAD).sum())
        loss.item()  # Waits for the device.
        return tokens


def _batches(source: Ragged, target: Ragged, tokens: float) -> Iterator[list[np.ndarray]]:
    order = np.lexsort((source.lengths, target.lengths))
    numbers = np.cumsum(target.lengths[order]) // tokens
    batches = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
    for index in itertools.cycle(np.random.default_rng(0).permutation(len(batches))):
        sides = (side.take(batches[index]) for side in (source, target))
        yield [side.padded(len(side), side.lengths.max(), PAD) for side in sides]
