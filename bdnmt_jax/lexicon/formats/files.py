"""Loading a dictionary file of bounded size as bytes, lines or XML elements."""

import io
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import open_bytes, stream_lines

MAX_BYTES = 250_000_000


def check_size(path: Path, size: int) -> None:
    """Refuses a dictionary that is, or unpacks to, more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise UserError(
            f"{path}: a dictionary may hold at most {MAX_BYTES:,} bytes, uncompressed. "
            "Split it into several files."
        )


def load_bytes(path: Path) -> bytes:
    """The content of a file, decompressed."""
    with open_bytes(path) as stream:
        check_size(path, path.stat().st_size)
        content = stream.read(MAX_BYTES + 1)
    check_size(path, len(content))
    return content


def load_lines(path: Path) -> list[str]:
    """Every line of a file, blank ones included."""
    return list(stream_lines(io.BytesIO(load_bytes(path)), str(path)))


def load_elements(path: Path, tag: str) -> Iterator[Element]:
    """Yields the XML elements of one name, with namespaces removed, and frees each after use."""
    try:
        for _, element in iterparse(io.BytesIO(load_bytes(path))):
            element.tag = element.tag.rpartition("}")[2]
            if element.tag == tag:
                yield element
                element.clear()
    except ParseError as error:
        raise UserError(
            f"{path}:{error.position[0]}: not valid XML ({error}). Correct the line."
        ) from None
    except DefusedXmlException:
        raise UserError(
            f"{path}: XML entities are not read. Expand them with `xmllint --noent --dropdtd`."
        ) from None
    except (LookupError, ValueError):
        raise UserError(f"{path}:1: unsupported encoding. Save the file as UTF-8.") from None
