"""Writes a TensorFlow SavedModel that tokenises, anchors and searches inside its graph."""

import functools
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
import tensorflow_text
from jax.experimental import jax2tf
from jaxtyping import Array, Bool, Int

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.decoder import GREEDY, search_rows
from bdnmt_jax.decoding.model_folder import ModelCard
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.model.transformer import Params, Transformer
from bdnmt_jax.run_folder import replacing
from bdnmt_jax.text.subwords import END, PAD
from bdnmt_jax.text.words import SLOTS

# The graph translates this many sentences at a time. With one shape it compiles once, and a
# request of any size fits in memory.
_ROWS = 8


def write(folder: Path, card: ModelCard, assets: Assets, params: Params) -> None:
    """Each direction is a signature, such as `en-fr`. The first is also the default."""
    tf.config.set_visible_devices([], "GPU")  # JAX holds its memory already.
    module = tf.Module()
    module.tokenizer = tensorflow_text.SentencepieceTokenizer(assets.tokenizer.model)
    variables = jax.tree.map(lambda x: tf.Variable(np.asarray(x), trainable=False), params)
    module.weights = jax.tree.leaves(variables)
    model = Transformer(card.architecture)
    length = min(2 * card.max_length, card.architecture.max_positions)

    signatures = {}
    for direction in card.directions:
        anchors = assets.anchors(direction.source.language) if direction.source.anchored else None
        search = jax2tf.convert(
            functools.partial(_anchor_and_search, model, direction, anchors),
            with_gradient=False,
            native_serialization_platforms=("cpu", "cuda"),
        )
        signatures[direction.name(card.languages)] = _signature(
            module.tokenizer, functools.partial(search, variables), length
        )
    signatures["serving_default"] = next(iter(signatures.values()))
    with replacing(folder) as draft:
        tf.saved_model.save(module, str(draft), signatures)


def _signature(
    tokenizer: tensorflow_text.SentencepieceTokenizer,
    search: Callable[[tf.Tensor], tuple[tf.Tensor, ...]],
    length: int,
) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
    def check_length(lengths: tf.Tensor) -> None:
        message = f"A sentence may have {length - 1} pieces at most. Split longer text."
        tf.debugging.assert_less(lengths, tf.constant(length, lengths.dtype), message)

    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        text = _single_spaced(tensorflow_text.normalize_utf8(text, "NFC"))
        has_letters = tf.strings.regex_full_match(text, r".*\pL.*")
        ids = tokenizer.tokenize(tf.where(has_letters, text, ""))
        check_length(ids.row_lengths())
        count = tf.size(text)
        tokens = ids.to_tensor(PAD, shape=[count + -count % _ROWS, length])
        found = tf.map_fn(
            search,
            tf.reshape(tokens, [-1, _ROWS, length]),
            parallel_iterations=1,
            fn_output_signature=(tf.int32, tf.int32, tf.bool, tf.int32),
        )
        tokens, lengths, cut_off, anchored_lengths = (
            tf.reshape(x, [-1, *x.shape[2:]])[:count] for x in found
        )
        check_length(anchored_lengths)
        output = tokenizer.detokenize(tf.RaggedTensor.from_tensor(tokens, lengths))
        output = _single_spaced(tf.strings.regex_replace(output, f"[{SLOTS}]", ""))
        return {"text": tf.where(has_letters, output, text), "cut_off": cut_off & has_letters}

    text = tf.TensorSpec([None], tf.string, name="text")
    return tf.function(translate, autograph=False).get_concrete_function(text)


def _single_spaced(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.strip(tf.strings.regex_replace(text, r"[\s\pZ\v\x1c-\x1f\x85]+", " "))


def _anchor_and_search(
    model: Transformer,
    direction: Direction,
    anchors: LookupTable | None,
    params: Params,
    tokens: Int[Array, "rows length"],
) -> tuple[Int[Array, "rows steps"], Int[Array, "rows"], Bool[Array, "rows"], Int[Array, "rows"]]:
    """Returns the translations, their lengths, which were cut off, and the sources' lengths."""
    length = tokens.shape[1]
    lengths = (tokens != PAD).sum(axis=1)
    if anchors is not None:
        anchor: Callable = functools.partial(anchors.anchor_row, capacity=length, xp=jnp)
        tokens, lengths = jax.vmap(anchor)(tokens)
    ends = (jnp.arange(length) == lengths[:, None]) & (lengths[:, None] > 0)
    tags = jnp.array([view.tag for view in direction])
    found, cut_off = search_rows(model, GREEDY, params, jnp.where(ends, END, tokens), None, tags)
    return found.tokens[:, 0], found.lengths[:, 0], cut_off[:, 0], lengths
