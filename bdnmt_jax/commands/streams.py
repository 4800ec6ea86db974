"""Line-by-line input and output, for the commands that translate."""

import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import create_bytes, read_lines, stream_lines

_CHUNK_LINES = 4096
_CHUNK_CHARACTERS = 1_000_000
_PAUSE_SECONDS = 0.05


def transform_lines(
    transform: Callable[[list[str]], Iterable[str]],
    source: Path | None,
    target: Path | None,
    errors: str = "strict",
) -> None:
    """Writes each chunk's output as soon as it is done, so a kill loses no finished line."""
    if target and target.is_file() and os.path.samestat(target.stat(), os.stat(source or 0)):  # noqa: PTH116
        raise UserError(f"--output would overwrite the input, {target}. Name another file.")
    # Not `sys.stdin.buffer`: Python aborts at exit if a waiting thread holds that one's lock.
    if source:
        lines = read_lines(source, errors)
    else:
        lines = stream_lines(open(0, "rb", closefd=False), "stdin", errors)  # noqa: SIM115
    outputs = (list(transform(chunk)) for chunk in _chunks(lines))
    first = next(outputs, [])  # A mistake in the command then leaves an existing output alone.
    with _open_output(target) as file:
        for output in itertools.chain([first], outputs):
            file.write("".join(f"{line}\n" for line in output).encode())
            file.flush()


def _open_output(target: Path | None) -> IO[bytes]:
    """The file, or else standard output."""
    sys.stdout.flush()
    return create_bytes(target) if target else open(sys.stdout.fileno(), "wb", closefd=False)


def _chunks(lines: Iterator[str]) -> Iterator[list[str]]:
    """A file comes in large chunks. A terminal or a slow pipe is answered whenever it pauses."""
    waiting: queue.Queue[str | Exception | None] = queue.Queue(_CHUNK_LINES)

    def read() -> None:
        try:
            for line in lines:
                waiting.put(line)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    chunk: list[str] = []
    characters = 0
    while True:
        try:
            item = waiting.get(timeout=_PAUSE_SECONDS if chunk else None)
        except queue.Empty:
            paused = True
        else:
            if not isinstance(item, str):
                break
            chunk.append(item)
            paused, characters = False, characters + len(item)
        if paused or len(chunk) >= _CHUNK_LINES or characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
    if item is not None:
        raise item
