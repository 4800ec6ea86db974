"""The encoder-decoder Transformer, in a pre-norm layout and in those of XLM and XLM-R."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bdnmt_jax.data.batches import Ids, MaskedBatch, Rows, TranslationBatch
from bdnmt_jax.model.dropout import NO_DROPOUT, Dropout
from bdnmt_jax.model.layers import Activations, Block, KeysValues, Layer, Mask, gelu
from bdnmt_jax.model.products import product, result_dtype

Params = dict[str, Any]
Logits = Float[Array, "rows length vocabulary"]


class Embedding(Layer):
    """Token, position and language vectors. The token table is also the output layer."""

    def setup(self) -> None:
        architecture, width = self.architecture, self.architecture.width
        normal = nn.initializers.normal(width**-0.5)
        positions = _sinusoids if architecture.prenorm else normal
        self.tokens = self.param("tokens", normal, (architecture.vocabulary_size, width))
        self.positions = self.param("positions", positions, (architecture.max_positions, width))
        self.tags = self.param("tags", normal, (architecture.tags, width))
        if not architecture.prenorm:
            self.bias = self.param("bias", nn.initializers.zeros, (architecture.vocabulary_size,))
        if architecture.output_transform:
            self.transform, self.transform_norm = self.dense(width), self.layer_norm()

    def __call__(self, tokens: Ids, positions: Ids, tags: Ids) -> Activations:
        x = self.tokens[tokens] + self.positions[positions] + self.tags[tags]
        scale = self.architecture.width**0.5 if self.architecture.prenorm else 1
        return (x * scale).astype(result_dtype(self.dtype))

    def logits(self, x: Activations) -> Logits:
        if self.architecture.output_transform:
            x = self.transform_norm(gelu(self.transform(x)))
        logits = product(x, self.tokens, self.dtype, transposed=True, wide=True)
        return logits if self.architecture.prenorm else logits + self.bias


class Stack(Layer):
    """An encoder or a decoder. Both name their weights alike, so one can start the other."""

    decoder: bool = False
    remat: bool = False

    def setup(self) -> None:
        architecture = self.architecture
        layers = architecture.decoder_layers if self.decoder else architecture.encoder_layers
        self.blocks = [Block(architecture, self.dtype, self.decoder) for _ in range(layers)]
        self.norm = self.layer_norm()

    def __call__(
        self,
        x: Activations,
        mask: Mask,
        dropout: Dropout,
        source: list[KeysValues] | None = None,
        source_mask: Mask | None = None,
        cache: list[KeysValues] | None = None,
        cache_offset: Int[Array, ""] | int = 0,
    ) -> tuple[Activations, list[KeysValues]]:
        prenorm = self.architecture.prenorm
        x = dropout.activations(x if prenorm else self.norm(x), self.path)
        # Blocks differ only in their weights, so one trace serves all. That shortens start-up.
        apply = Block(self.architecture, self.dtype, self.decoder, parent=None).apply
        apply = jax.jit(jax.checkpoint(apply) if self.remat else apply)
        new_cache = []
        for index, block in enumerate(self.blocks):
            run = block if self.is_initializing() else functools.partial(apply, block.variables)
            x, written = run(
                x,
                mask,
                dropout.within(block.path),
                source[index] if source else None,
                source_mask,
                cache[index] if cache else None,
                cache_offset,
            )
            if written is not None:
                new_cache.append(written)
        return self.norm(x) if prenorm else x, new_cache


class Transformer(Layer):
    """All languages share both stacks; a language embedding tells them apart."""

    remat: bool = False  # See `mesh.remat` in the config.

    def setup(self) -> None:
        self.embedding = Embedding(self.architecture, self.dtype)
        if not self.architecture.prenorm:
            self.decoder_embedding = Embedding(self.architecture, self.dtype)
        self.encoder = Stack(self.architecture, self.dtype, remat=self.remat)
        self.decoder = Stack(self.architecture, self.dtype, decoder=True, remat=self.remat)

    def __call__(
        self, batch: TranslationBatch | MaskedBatch, dropout: Dropout = NO_DROPOUT
    ) -> Logits:
        """The logits of the batch's labels."""
        if isinstance(batch, MaskedBatch):
            hidden = self.encode(batch.inputs, dropout)
            return self.embedding.logits(jnp.take_along_axis(hidden, batch.columns[..., None], 1))
        target = batch.target
        causal = jnp.tri(target.tokens.shape[1], dtype=bool)
        hidden, _ = self.decoder(
            self._target_embedding(target.tokens, target.positions, target.tags),
            _same_segment(target, target) & causal,
            dropout,
            self.read_source(batch.source, dropout),
            _same_segment(target, batch.source),
        )
        return self._target_embedding.logits(hidden)

    def encode(self, rows: Rows, dropout: Dropout = NO_DROPOUT) -> Activations:
        x = self.embedding(rows.tokens, rows.positions, rows.tags)
        return self.encoder(x, _same_segment(rows, rows), dropout)[0]

    def read_source(self, rows: Rows, dropout: Dropout = NO_DROPOUT) -> list[KeysValues]:
        """The keys and values that each decoder block's cross-attention reads."""
        hidden = self.encode(rows, dropout)
        return [block.cross_attention.project(hidden) for block in self.decoder.blocks]

    def decode_step(
        self,
        tokens: Int[Array, "rows beam"],
        tags: Int[Array, "rows 1"],
        step: Int[Array, ""],
        visible: Mask,
        cache: list[KeysValues],
        source: list[KeysValues],
        source_mask: Mask,
    ) -> tuple[Logits, list[KeysValues]]:
        """Extends each hypothesis by a token.

        The hypotheses of a sentence share one cache, in which step s of beam b has the entry
        s * beam + b. `visible` says which entries are a hypothesis's own ancestors.
        """
        x = self._target_embedding(tokens, step[None, None], tags)
        offset = step * tokens.shape[1]
        hidden, cache = self.decoder(x, visible, NO_DROPOUT, source, source_mask, cache, offset)
        return self._target_embedding.logits(hidden), cache

    @nn.nowrap
    def empty_cache(self, rows: int, entries: int) -> list[KeysValues]:
        heads = self.architecture.heads
        shape = rows, heads, entries, self.architecture.width // heads
        zeros = jnp.zeros(shape, result_dtype(self.dtype))
        return [KeysValues(zeros, zeros)] * self.architecture.decoder_layers

    @nn.nowrap
    def initial_params(self, seed: int) -> Params:
        ids = jnp.zeros((1, 1), jnp.int32)
        rows = Rows(ids, ids, ids, ids)

        def both_losses(model: Transformer) -> None:
            model(TranslationBatch(rows, rows, ids, ids))
            model.embedding.logits(jnp.zeros((1, 1, model.architecture.width)))

        return self.init(jax.random.key(seed), method=both_losses)["params"]

    @property
    def _target_embedding(self) -> Embedding:
        return self.embedding if self.architecture.prenorm else self.decoder_embedding


def _same_segment(queries: Rows, keys: Rows) -> Mask:
    return jnp.equal(queries.segments[:, :, None], keys.segments[:, None, :])


def _sinusoids(_: Array, shape: tuple[int, int]) -> Float[Array, "positions width"]:
    """Vaswani et al.'s encoding: a start from which word order needs no learning."""
    positions, width = shape
    angles = np.arange(positions)[:, None] * 1000 ** -np.linspace(0, 1, width // 2)
    return jnp.asarray(np.hstack([np.sin(angles), np.cos(angles)]) * width**-0.5, jnp.float32)
