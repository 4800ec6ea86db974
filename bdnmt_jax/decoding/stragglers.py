"""The loop of a search, which can leave the few rows that end late to a smaller batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int


class Stragglers(NamedTuple):
    """Lets a batch start with a short cache, and not carry its finished rows to the end."""

    rows: int  # The batch stops when only this many go on. They are finished this many at a time.
    steps: int  # It also stops when its cache, which has room for this many, is full.
    grow: Callable[[Any], Any]  # Gives a cache room for all steps.


def run_search(
    advance: Callable[[Any], Any],
    going: Callable[[Any], Bool[Array, "rows"]],
    state: Any,
    stragglers: Stragglers | None,
) -> Any:
    """Advances `state` until no row is going, and returns its `found`.

    It is a named tuple that also has a `step` and a `cache`. All else has rows as its first axis.
    """

    def to_the_end(state: Any) -> Any:
        return jax.lax.while_loop(lambda state: going(state).any(), advance, state).found

    if stragglers is None:
        return to_the_end(state)
    few, steps, grow = stragglers
    state = jax.lax.while_loop(
        lambda state: (going(state).sum() > few) & (state.step < steps), advance, state
    )
    order = jnp.argsort(~going(state))

    def finish(group: Int[Array, ""], found: Any) -> Any:
        rows = jax.lax.dynamic_slice_in_dim(order, group * few, few)
        part = jax.tree.map(lambda x: x[rows] if x.ndim else x, state)
        ended = to_the_end(part._replace(cache=grow(part.cache)))
        return jax.tree.map(lambda whole, some: whole.at[rows].set(some), found, ended)

    return jax.lax.fori_loop(0, -(-going(state).sum() // few), finish, state.found)
