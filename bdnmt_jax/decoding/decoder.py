"""Translates token ids in bulk. Back-translation, validation and `translate` all use this."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bdnmt_jax.data.batches import Rows
from bdnmt_jax.data.views import View
from bdnmt_jax.decoding.batching import Batch, make_batches
from bdnmt_jax.decoding.search import Hypotheses, beam_search, greedy_search, guided
from bdnmt_jax.decoding.stragglers import Stragglers
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.lexicon.trie import Trie
from bdnmt_jax.model.hardware import cores, on_accelerator
from bdnmt_jax.model.layers import KeysValues, Mask
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Logits, Params, Transformer
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, PAD


class Search(NamedTuple):
    beam: int = 1
    best: int = 1  # How many hypotheses to return for each sentence.
    length_penalty: float = 1.0
    guidance: float = 0.0  # See `search.guided`.


class Decoded(NamedTuple):
    """Hypothesis k of sentence i is at i * best + k."""

    sentences: Ragged
    scores: Float[np.ndarray, "hypotheses"]
    cut_off: Bool[np.ndarray, "hypotheses"]


GREEDY = Search()
CutOff = Bool[Array, "rows best"]


class Decoder:
    """Searches batches of sentences, and puts the results back in order."""

    def __init__(self, model: Transformer, placement: Placement, batch_tokens: int = 0) -> None:
        """`batch_tokens` bounds source tokens times beam in a batch; 0 suits the hardware."""
        self.model, self.placement = model, placement
        self.batch_tokens = batch_tokens or (65536 if on_accelerator() else 2048)
        # On a CPU the device is the host, where NumPy runs the same kernel without compiling it.
        self.anchor_on_device = on_accelerator()
        # A step's products are too small to share among cores, so each core takes its own batch.
        # Several devices must be given their batches in one order.
        self._threads = cores() if placement.is_one_cpu else 1

    def decode(
        self,
        params: Params,
        sentences: Ragged,
        source: View,
        target: View,
        search: Search = GREEDY,
        anchors: LookupTable | None = None,
        guides: Ragged | None = None,
        often: bool = False,
    ) -> Decoded:
        """With `anchors`, returns the translations anchored. `guides` has one for each sentence.

        `often` promises many more such calls, which repay a search that takes longer to compile.
        """
        if not len(sentences):
            return Decoded(sentences, np.zeros(0), np.zeros(0, bool))
        sentences = sentences.append(END)
        batches = make_batches(sentences.lengths, self.batch_tokens // search.beam, often)
        order = np.concatenate([batch.sentences for batch in batches])
        tags = np.array([source.tag, target.tag], np.int32)
        if guides is not None:
            guides = guides.append(END)
            limits = length_limit(sentences.lengths, self.model.architecture.max_positions, np)
            guides = guides.truncated(np.asarray(limits))
        table = None
        if anchors is not None and self.anchor_on_device:
            table = jax.device_put(anchors, self.placement.replicated)

        def start(batch: Batch) -> tuple[int, tuple[Hypotheses, CutOff]]:
            chosen, rows, length = batch
            steps = int(length_limit(length, self.model.architecture.max_positions, np))
            tokens = sentences.take(chosen).padded(rows, length, PAD)
            guide = None if guides is None else guides.take(chosen).padded(rows, steps, PAD)
            inputs = self.placement.put_rows((tokens, guide))
            few = rows // 4 if often and self.placement.is_one_cpu else 0
            found = search_rows(self.model, search, params, *inputs, tags, few)
            found = found if table is None else _anchor(table, *found)
            # An accelerator's results are fetched later, so that it never waits for the host.
            return len(chosen), found if on_accelerator() else jax.block_until_ready(found)

        with ThreadPoolExecutor(self._threads) as pool:
            running = list(pool.map(start, batches))

        parts, scores, cut_off = [], [], []
        for count, result in running:
            found, cut = jax.tree.map(functools.partial(_first_rows, count=count), result)
            parts.append(Ragged.from_padded(found.tokens, found.lengths))
            scores.append(found.scores)
            cut_off.append(cut)
        original = (np.argsort(order)[:, None] * search.best + np.arange(search.best)).ravel()
        output = Ragged.concatenate(parts).take(original)
        if anchors is not None and table is None:
            output = anchors.anchor(output)
        return Decoded(output, np.concatenate(scores)[original], np.concatenate(cut_off)[original])


def length_limit(
    source_lengths: Int[Array | np.ndarray, "*rows"] | int, max_positions: int, xp: ModuleType
) -> Int[Array, "*rows"]:
    """The longest output allowed. It depends on the sentence alone, never on its batch."""
    return xp.minimum(3 * source_lengths // 2 + 10, max_positions)


class _Memory(NamedTuple):
    """All that the model reads of a row besides its last token."""

    cache: list[KeysValues]
    source: list[KeysValues]
    source_mask: Mask
    guides: Int[Array, "rows steps"] | None


@functools.partial(jax.jit, static_argnums=(0, 1, 6))
def search_rows(
    model: Transformer,
    search: Search,
    params: Params,
    tokens: Int[Array, "rows length"],
    guides: Int[Array, "rows steps"] | None,
    tags: Int[Array, "2"],
    straggling_rows: int = 0,
) -> tuple[Hypotheses, CutOff]:
    """See `Stragglers` for the last argument. It changes the speed, not the result."""
    rows, length = tokens.shape
    variables = {"params": params}
    real = tokens != PAD
    inputs = Rows(tokens, real.astype(jnp.int32), jnp.arange(length)[None], tags[0][None, None])
    source: Any = model.apply(variables, inputs, method=model.read_source)
    max_positions = model.architecture.max_positions
    steps = int(length_limit(length, max_positions, np))
    limits = jnp.where(real[:, 0], length_limit(real.sum(axis=1), max_positions, jnp), 0)

    def next_logits(
        last: Int[Array, "rows beam"], step: Int[Array, ""], visible: Mask, memory: _Memory
    ) -> tuple[Logits, _Memory]:
        *read, guides = memory
        visible = visible[..., : memory.cache[0].keys.shape[2]]
        arguments = last, tags[1][None, None], step, visible, *read
        logits, cache = model.apply(variables, *arguments, method=model.decode_step)
        if guides is not None:
            logits = guided(logits, last, guides, search.guidance)
        return logits, memory._replace(cache=cache)  # type: ignore[arg-type]

    def grow(memory: _Memory) -> _Memory:
        empty = model.empty_cache(straggling_rows, steps * search.beam)
        return memory._replace(cache=list(map(KeysValues.overwritten, empty, memory.cache)))

    usual = min(9 * length // 8 + 1, steps)  # Few translations are longer.
    stragglers = Stragglers(straggling_rows, usual, grow) if straggling_rows else None
    cache = model.empty_cache(rows, (usual if stragglers else steps) * search.beam)
    arguments = (
        next_logits,
        _Memory(cache, source, real[:, None], guides),
        limits,
        steps,
        stragglers,
    )
    if search.beam == 1:
        found = greedy_search(*arguments)
    else:
        found = beam_search(
            *arguments, beam=search.beam, best=search.best, length_penalty=search.length_penalty
        )
    return found, found.lengths >= limits[:, None]


jax.tree_util.register_dataclass(Ragged)
jax.tree_util.register_dataclass(Trie)
jax.tree_util.register_dataclass(LookupTable)


@jax.jit
def _anchor(table: LookupTable, found: Hypotheses, cut_off: CutOff) -> tuple[Hypotheses, CutOff]:
    """Anchors hypotheses where they are. One that outgrows its row counts as cut off."""
    steps = found.tokens.shape[-1]
    capacity = 3 * steps
    tokens = jnp.where(jnp.arange(steps) < found.lengths[..., None], found.tokens, PAD)
    anchor: Callable[..., Any] = functools.partial(table.anchor_row, capacity=capacity, xp=jnp)
    output, lengths = jax.vmap(jax.vmap(anchor))(tokens)
    anchored = Hypotheses(output, jnp.minimum(lengths, capacity), found.scores)
    return anchored, cut_off | (lengths > capacity)


def _first_rows(x: Array, count: int) -> np.ndarray:
    """Drops a batch's padding rows, and lists each sentence's hypotheses one after another."""
    return np.asarray(x)[:count].reshape(-1, *x.shape[2:])
