"""Multi30k's image captions and MUSE's dictionaries, downloaded from their makers."""

import http.client
import logging
import urllib.request
from pathlib import Path

from bdnmt_jax.data.presets.splits import write_monolingual, write_parallel
from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import read_pairs

logger = logging.getLogger(__name__)

CAPTIONS = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
DICTIONARIES = "https://dl.fbaipublicfiles.com/arrival/dictionaries"
SETS = {"train": "train", "valid": "val", "test": "test_2016_flickr"}
PAIRS = (("en", "fr"), ("en", "de"), ("en", "cs"), ("de", "fr"))  # Those that both have.
MAX_BYTES = 50_000_000
_TIMEOUT_SECONDS = 30


def build(folder: Path, pair: tuple[str, str], scratch: Path) -> list[str]:
    if pair not in PAIRS:
        choices = " or ".join(map(",".join, PAIRS))
        raise UserError(f"multi30k has no {','.join(pair)}. Set data.languages to {choices}.")
    for name, original in SETS.items():
        files = [scratch / f"{original}.{language}.gz" for language in pair]
        for file in files:
            _download(f"{CAPTIONS}/{file.name}", file)
        rows = list(read_pairs(*files))
        write_parallel(folder, name, pair, rows)
        if name == "train":
            write_monolingual(folder, pair, rows)
    for direction in map("-".join, (pair, pair[::-1])):
        _download(f"{DICTIONARIES}/{direction}.txt", folder / f"dictionary.{direction}.txt")
    return [
        "Text: Multi30k (Elliott et al. 2016, 2017; Barrault et al. 2018), "
        "for non-commercial research and education only.",
        "Dictionaries: MUSE (Conneau et al. 2017), CC BY-NC 4.0.",
    ]


def _download(url: str, path: Path) -> None:
    logger.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(MAX_BYTES)
            # Unlike a bounded read, this one notices a connection that closed early.
            if len(content) == MAX_BYTES or response.read():
                raise OSError(f"it is over {MAX_BYTES:,} bytes long")
    except (OSError, http.client.HTTPException) as error:
        raise UserError(
            f"Cannot download {url}: {getattr(error, 'reason', error)}. "
            "Check the connection and try again, or give your own files with data.dir."
        ) from None
    path.write_bytes(content)
