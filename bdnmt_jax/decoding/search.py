"""Greedy and beam search over any function that predicts the next token."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bdnmt_jax.decoding.stragglers import Stragglers, run_search
from bdnmt_jax.model.normalising import log_sum_exp
from bdnmt_jax.text.subwords import END, MASK, PAD, UNKNOWN

# (last tokens, step, which cache entries each hypothesis may see, cache) -> (logits, cache).
# See `Transformer.decode_step` for the cache's order.
NextLogits = Callable[
    [Int[Array, "rows beam"], Int[Array, ""], Bool[Array, "rows beam entries"], Any],
    tuple[Float[Array, "rows beam vocabulary"], Any],
]

IMPOSSIBLE = -1e9
_BLOCK = 64


class Hypotheses(NamedTuple):
    """Best first. One whose length equals its limit was cut off before it ended."""

    tokens: Int[Array, "rows best steps"]
    lengths: Int[Array, "rows best"]  # Without the end mark.
    scores: Float[Array, "rows best"]  # Log-probability over length ** length_penalty.


def greedy_search(
    next_logits: NextLogits,
    cache: Any,
    limits: Int[Array, "rows"],
    steps: int,
    stragglers: Stragglers | None = None,
) -> Hypotheses:
    """Takes the likeliest token each time, and so computes no scores. A limit of 0 skips a row."""

    class State(NamedTuple):
        step: Int[Array, ""]
        last: Int[Array, "rows 1"]
        found: Hypotheses  # A length is the limit, until the row ends.
        cache: Any

    def advance(state: State) -> State:
        step, (tokens, lengths, scores) = state.step, state.found
        visible = (jnp.arange(steps) <= step)[None, None]
        logits, cache = next_logits(state.last, step, visible, state.cache)
        token = _argmax(logits + _penalties(logits.shape[-1], step))
        lengths = jnp.where(token == END, jnp.minimum(lengths, step), lengths)
        found = Hypotheses(tokens.at[:, :, step].set(token), lengths, scores)
        return State(step + 1, token, found, cache)

    def going(state: State) -> Bool[Array, "rows"]:
        return state.step < state.found.lengths[:, 0]

    rows = len(limits)
    found = Hypotheses(
        jnp.zeros((rows, 1, steps), jnp.int32), limits[:, None], jnp.zeros((rows, 1))
    )
    start = State(jnp.int32(0), jnp.full((rows, 1), END), found, cache)
    return run_search(advance, going, start, stragglers)


def beam_search(
    next_logits: NextLogits,
    cache: Any,
    limits: Int[Array, "rows"],
    steps: int,
    stragglers: Stragglers | None = None,
    *,
    beam: int,
    best: int = 1,
    length_penalty: float = 1.0,
) -> Hypotheses:
    """Stops only when no live hypothesis can enter the `best`, so rows do not affect each other."""

    class State(NamedTuple):
        step: Int[Array, ""]
        last: Int[Array, "rows beam"]
        tokens: Int[Array, "rows beam steps"]
        ancestors: Int[Array, "rows beam steps"]  # The beam that wrote each step's cache entry.
        sums: Float[Array, "rows beam"]  # Log-probabilities, best first.
        limits: Int[Array, "rows"]
        found: Hypotheses  # Those that have ended.
        cache: Any

    rows, beams = len(limits), jnp.arange(beam)

    def can_improve(state: State) -> Bool[Array, "rows"]:
        bound = state.sums[:, 0] / jnp.maximum(state.limits, 1) ** length_penalty
        return (state.step < state.limits) & (bound > state.found.scores[:, -1])

    def advance(state: State) -> State:
        step, limits = state.step, state.limits
        ancestors = state.ancestors.at[:, :, step].set(beams)
        visible = (ancestors[..., None] == beams).reshape(-1, beam, steps * beam)
        logits, cache = next_logits(state.last, step, visible, state.cache)
        # At most `beam` candidates end, so twice as many leave a full beam alive.
        sums, parent, token = _best_extensions(
            state.sums - log_sum_exp(logits),
            logits + _penalties(logits.shape[-1], step),
            2 * beam,
        )
        tokens = _gather(state.tokens, parent).at[:, :, step].set(token)

        ended = token == END
        closing = (ended | (step + 1 == limits[:, None])) & (step < limits[:, None])
        closing &= sums > IMPOSSIBLE / 2
        scores = jnp.where(closing, sums / (step + 1) ** length_penalty, IMPOSSIBLE)
        pool = jax.tree.map(
            lambda old, new: jnp.concatenate([old, new], axis=1),
            state.found,
            Hypotheses(tokens, step + 1 - ended, scores),
        )
        kept = jax.lax.top_k(pool.scores, best)[1]
        found = jax.tree.map(lambda field: _gather(field, kept), pool)

        sums, alive = jax.lax.top_k(jnp.where(ended, IMPOSSIBLE, sums), beam)
        ancestors = _gather(ancestors, _gather(parent, alive))
        last, tokens = _gather(token, alive), _gather(tokens, alive)
        return State(step + 1, last, tokens, ancestors, sums, limits, found, cache)

    start = State(
        step=jnp.int32(0),
        last=jnp.full((rows, beam), END),
        tokens=jnp.zeros((rows, beam, steps), jnp.int32),
        ancestors=jnp.full((rows, beam, steps), -1),
        sums=jnp.full((rows, beam), IMPOSSIBLE).at[:, 0].set(0),
        limits=limits,
        found=Hypotheses(
            jnp.zeros((rows, best, steps), jnp.int32),
            jnp.zeros((rows, best), jnp.int32),
            jnp.full((rows, best), IMPOSSIBLE),
        ),
        cache=cache,
    )
    return run_search(advance, can_improve, start, stragglers)


def guided(
    logits: Float[Array, "rows beam vocabulary"],
    last: Int[Array, "rows beam"],
    guides: Int[Array, "rows length"],
    bonus: float,
) -> Float[Array, "rows beam vocabulary"]:
    """Favours each token that follows the last one somewhere in another system's translation."""
    before = jnp.pad(guides[:, :-1], ((0, 0), (1, 0)), constant_values=END)
    follows = (before[:, None] == last[..., None]) & (guides[:, None] != PAD)
    cells = (
        jnp.arange(len(last))[:, None, None],
        jnp.arange(last.shape[1])[:, None],
        guides[:, None],
    )
    return logits.at[cells].max(logits[cells] + bonus * follows)


def _penalties(size: int, step: Int[Array, ""]) -> Float[Array, "vocabulary"]:
    """Rules out the markers that are not text, and an empty translation."""
    ids = jnp.arange(size)
    banned = (ids == PAD) | (ids == UNKNOWN) | (ids == MASK) | ((ids == END) & (step == 0))
    return jnp.where(banned, IMPOSSIBLE, 0.0)


def _best_extensions(
    offsets: Float[Array, "rows beam"], logits: Float[Array, "rows beam vocabulary"], count: int
) -> tuple[Float[Array, "rows count"], Int[Array, "rows count"], Int[Array, "rows count"]]:
    """The highest sums of an offset and a logit, with their beams and tokens.

    `top_k` is slow, so it reads only the blocks of the vocabulary that have the highest maxima.
    """
    rows, beam, size = logits.shape
    sums = offsets[..., None] + logits
    ids, whole = np.arange(beam * size).reshape(beam, size), size - size % _BLOCK
    maxima = sums[..., :whole].reshape(rows, -1, _BLOCK).max(axis=-1)
    kept = jax.lax.top_k(maxima, min(count, maxima.shape[1]))[1]
    starts = jnp.asarray(ids[:, :whole:_BLOCK].ravel())[kept]
    in_blocks = (starts[..., None] + np.arange(_BLOCK)).reshape(rows, -1)
    candidates = jnp.hstack([in_blocks, np.tile(ids[:, whole:].ravel(), (rows, 1))])
    found = _gather(sums.reshape(rows, -1), candidates)
    best, chosen = jax.lax.top_k(found, min(count, beam * size))
    return best, *jnp.divmod(_gather(candidates, chosen), size)


def _argmax(x: Float[Array, "*shape vocabulary"]) -> Int[Array, "*shape"]:
    """Two plain reductions, which XLA vectorises on a CPU; `jnp.argmax` is a scalar loop there."""
    countdown = jnp.arange(x.shape[-1], 0, -1, dtype=jnp.float32)
    first = jnp.where(x == x.max(axis=-1, keepdims=True), countdown, 1).max(axis=-1)
    return x.shape[-1] - first.astype(jnp.int32)


def _gather(x: Array, indices: Int[Array, "rows chosen"]) -> Array:
    return jax.vmap(lambda row, chosen: row[chosen])(x, indices)
