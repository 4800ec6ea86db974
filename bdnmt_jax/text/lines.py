"""Text a line at a time, read the same way for corpora, dictionaries and standard input."""

import contextlib
import gzip
import lzma
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, cast

from bdnmt_jax.errors import UserError

MAX_LINE_BYTES = 1_000_000
# `.dz` is dictd's variant of gzip.
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".dz": gzip.open, ".xz": lzma.open}


def normalise(text: str) -> str:
    """NFC, the only normalisation that keeps every spelling."""
    return unicodedata.normalize("NFC", text)


def plain_name(path: Path) -> str:
    """A file's name without the ending that marks it as compressed."""
    return path.stem if path.suffix.lower() in COMPRESSIONS else path.name


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file, decompressing it if its name says so."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"{path}: cannot be read ({reason}).") from None


def _check_first_line(raw: bytes, name: str) -> None:
    """Refuses two kinds of file that would decode without an error, but as nonsense."""
    if b"\0" in raw:  # UTF-16, or not text at all.
        raise UserError(f"{name}:1: not UTF-8. Save the file as UTF-8.")
    if b"\r" in raw.rstrip() and not raw.endswith(b"\n"):
        raise UserError(
            f"{name}:1: the lines end in a carriage return alone. "
            "Save the file with Unix (LF) or Windows (CRLF) line endings."
        )


def stream_lines(stream: IO[bytes], name: str, errors: str = "strict") -> Iterator[str]:
    """Yields normalised lines without their endings. Only a line feed ends a line.

    `errors` is as for `bytes.decode`.
    """
    for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
        if number == 1:
            _check_first_line(raw, name)
        if len(raw) > MAX_LINE_BYTES:
            raise UserError(
                f"{name}:{number}: the line is over {MAX_LINE_BYTES:,} bytes long. "
                "Save the text with one sentence or paragraph a line."
            )
        try:
            line = raw.decode("utf-8", errors)
        except UnicodeDecodeError:
            raise UserError(f"{name}:{number}: not UTF-8. Save the file as UTF-8.") from None
        # Files joined with `cat` have byte order marks after the first line too.
        yield normalise(line.removeprefix("\ufeff").rstrip("\r\n"))


def read_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    """Yields every line of a file, blank ones included."""
    with open_bytes(path) as stream:
        yield from stream_lines(stream, str(path), errors)


def create_bytes(path: Path) -> IO[bytes]:
    """Opens a file for writing, compressed if its name says so."""
    return cast(IO[bytes], COMPRESSIONS.get(path.suffix.lower(), open)(path, "wb"))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with create_bytes(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def read_pairs(first: Path, second: Path) -> Iterator[tuple[str, str]]:
    """Yields the lines of two parallel files side by side."""
    counts = [sum(1 for _ in read_lines(path)) for path in (first, second)]
    if counts[0] != counts[1]:
        raise UserError(
            f"{first} has {counts[0]:,} lines but {second} has {counts[1]:,}. "
            "Each line of one must translate the same line of the other."
        )
    return zip(read_lines(first), read_lines(second), strict=True)
