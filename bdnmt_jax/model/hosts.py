"""How the processes of one run meet and agree. With one process, all of this does nothing.

Every process must call `from_leader` and `largest` at the same points, from its main thread.
"""

import itertools
import logging
import pickle
import re
from collections.abc import Callable
from typing import TypeVar, cast

import jax
import numpy as np
import orbax.checkpoint as ocp
from jax.experimental import multihost_utils
from jax.typing import ArrayLike

from bdnmt_jax.errors import UserError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_SILENCE_SECONDS = 60  # After this long without a sign of life from one process, all give up.
_LEADER_MILLISECONDS = 7 * 24 * 3600 * 1000  # Preparing a large corpus takes hours.
_CHUNK_BYTES = 2**26
_barriers = itertools.count()


def join(coordinator: str | None, processes: int | None = None, rank: int | None = None) -> None:
    """Meets the other processes. Call it before the first computation.

    Only "auto" lets JAX look for a cluster, which can query a cloud's metadata server.
    """
    address = None if coordinator == "auto" else coordinator
    _check(address, processes, rank)
    if coordinator is None:
        if jax.process_count() > 1:  # The hosts of a TPU pod find each other's devices unasked.
            raise UserError("This host is one of several. Run all with --coordinator=auto.")
        return
    logger.info("Waiting for the other processes")
    jax.config.update("jax_enable_preemption_service", False)  # Training handles SIGTERM itself.
    try:
        jax.distributed.initialize(
            address,
            processes,
            rank,
            cluster_detection_method="deactivate" if address else None,
            coordinator_bind_address=address,  # Otherwise it listens on every interface.
            heartbeat_timeout_seconds=_SILENCE_SECONDS,
            shutdown_timeout_seconds=_SILENCE_SECONDS,
        )
    except ValueError as error:
        raise UserError(
            f"Found no cluster ({error}) Give --coordinator=HOST:PORT, --processes and --rank."
        ) from error


def _check(address: str | None, processes: int | None, rank: int | None) -> None:
    if address is None:
        if (processes, rank) != (None, None):
            raise UserError("--processes and --rank go with --coordinator=HOST:PORT.")
    elif not (found := re.fullmatch(r".+:([0-9]{1,5})", address)) or not 0 < int(found[1]) < 2**16:
        raise UserError(f"The coordinator is {address!r}. Give HOST:PORT, or auto.")
    elif rank is None or not 0 <= rank < (processes or 0):
        raise UserError("With --coordinator=HOST:PORT, give --processes=N and a --rank below N.")


def is_leader() -> bool:
    """The leader alone reads the task, writes the run's folder, and goes by its clock."""
    return jax.process_index() == 0


def from_leader(action: Callable[[], Result]) -> Result:
    """Runs `action` on the leader alone. Every process gets its result, or its error."""
    if jax.process_count() == 1:
        return action()
    message = b""
    if is_leader():
        try:
            message = pickle.dumps((action(), None))
        except (UserError, OSError) as error:
            message = pickle.dumps((None, error))
    # Waiting inside a device's collective would time out. Here a death is still noticed.
    wait = ocp.multihost.get_barrier_sync_fn()
    wait(key=f"bdnmt_jax {next(_barriers)}", timeout_ms=_LEADER_MILLISECONDS)
    result, failure = pickle.loads(_broadcast(message))
    if failure:
        raise failure
    return cast(Result, result)


def largest(values: ArrayLike | list[int]) -> np.ndarray:
    """Each integer's maximum over all processes."""
    integers = np.asarray(values, np.int32)
    if jax.process_count() == 1:
        return integers
    return np.asarray(multihost_utils.process_allgather(integers).max(axis=0))


def _broadcast(message: bytes) -> bytearray:
    """Sends the leader's bytes in chunks of a few sizes, each of which compiles once."""
    words = multihost_utils.broadcast_one_to_all(np.array([len(message)], np.uint64).view("u4"))
    size = int(words.view(np.uint64)[0])
    step = min(max(1 << size.bit_length(), 2**16), _CHUNK_BYTES)
    received = bytearray()
    for start in range(0, size, step):
        chunk = np.frombuffer(message[start : start + step].ljust(step, b"\0"), np.uint32)
        received += multihost_utils.broadcast_one_to_all(chunk).tobytes()
    del received[size:]
    return received
