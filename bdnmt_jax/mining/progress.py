"""The bar that shows how long a step of mining has left."""

import sys
from typing import Any

from tqdm import tqdm

_FORMAT = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed} gone, {remaining} left"


def progress_bar(name: str, total: int, done: int = 0) -> "tqdm[Any]":
    """A log file gets it too, but seldom."""
    return tqdm(
        desc=name,
        total=total,
        initial=done,
        bar_format=_FORMAT,
        mininterval=0.5 if sys.stderr.isatty() else 30,
        disable=done == total,
    )
