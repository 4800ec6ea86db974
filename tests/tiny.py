"""A very small model with random weights, and batches for it."""

import functools

import jax
import numpy as np

from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.packing import pack, translation_batch
from bdnmt_jax.data.views import plain
from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.ragged import Ragged

LAYOUTS = ["prenorm", "xlm"]


@functools.cache
def model_and_params(layout="prenorm", vocabulary_size=20, layers=2):
    sizes = {"width": 16, "heads": 2, "encoder_layers": layers, "decoder_layers": layers}
    model = Transformer(
        Architecture(vocabulary_size=vocabulary_size, tags=4, layout=layout, **sizes)
    )
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(model.initial_params, 0)
    return model, jax.tree.map(lambda x: rng.normal(0, 0.4, x.shape).astype(x.dtype), shapes)


def sentences(count, seed, longest=7, vocabulary_size=20):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, count)
    return Ragged.from_lengths(rng.integers(4, vocabulary_size, lengths.sum(), np.int32), lengths)


def batch(source, target, length=16, rows=8):
    examples = Examples.pairs(source, plain(0), target, plain(1))
    sides, weights = pack(examples, length, rows, np.random.default_rng(0))
    return translation_batch(*sides, weights)


def stacked(batch, count=1):
    return jax.tree.map(lambda x: x.reshape(count, -1, x.shape[-1]), batch)
