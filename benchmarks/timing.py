"""Times systems in turns, and holds the results."""

import dataclasses
import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

# Does some work, waits for it to end, and returns the tokens that it counted.
Work = Callable[[], float]


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    ratio: float  # Above 1, bdnmt_jax is ahead.
    required: float  # 0 for a row that is only reported.
    ours: float
    peer: float  # Or the limit, where there is no peer.
    unit: str
    compile_seconds: float = 0.0
    peer_compile_seconds: float = 0.0


class Speed(NamedTuple):
    tokens_per_second: float
    compile_seconds: float = 0.0  # How much longer the first turn took than the median implies.


def take_turns(systems: Mapping[str, Work], turns: int) -> dict[str, Speed]:
    """The median of `turns` turns each, after one turn in which to compile."""
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in systems}
    for _ in range(turns + 1):
        for name, work in systems.items():
            start = time.perf_counter()
            timings[name].append((work(), time.perf_counter() - start))
    speeds = {}
    for name, ((first_tokens, first_seconds), *rest) in timings.items():
        median = statistics.median(tokens / seconds for tokens, seconds in rest)
        speeds[name] = Speed(median, max(first_seconds - first_tokens / median, 0))
    return speeds


def against(name: str, ours: Speed, peer: Speed, required: float) -> Row:
    speeds = ours.tokens_per_second, peer.tokens_per_second
    compiling = ours.compile_seconds, peer.compile_seconds
    return Row(name, speeds[0] / speeds[1], required, *speeds, "tokens/s", *compiling)


def within(name: str, ours: float, limit: float, unit: str) -> Row:
    return Row(name, limit / ours, 1.0, ours, limit, unit)
