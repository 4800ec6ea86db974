"""The order in which a corpus is read: endless, reshuffled on each pass, and free of state."""

import grain
import numpy as np
from jaxtyping import Int

# Grain shuffles an index in Python, so it is given blocks of lines. A block's lines lie far apart.
_LARGEST_BLOCK, _LEAST_BLOCKS = 64, 256


def stream_lines(size: int, seed: int, start: int, count: int) -> Int[np.ndarray, "chosen"]:
    """The line numbers at places `start` to `start + count` of a corpus's stream.

    Fewer than `count` come back where the corpus's last, partial blocks fall in the range.
    """
    block = min(max(size // _LEAST_BLOCKS, 1), _LARGEST_BLOCK)
    blocks = -(-size // block)
    order = grain.MapDataset.range(blocks).shuffle(seed).repeat()
    first, last = start // block, (start + count - 1) // block
    chosen = np.array([order[place] for place in range(first, last + 1)], np.int64)
    lines = (chosen[:, None] + blocks * np.arange(block)).ravel()[start % block :][:count]
    return lines[lines < size]
