"""Keeps the gloss last fitted to each task, so that the next `bdnmt gloss` starts at once."""

import contextlib
import hashlib
import importlib.metadata
import json
import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path

import filelock

from bdnmt_jax.cache import cache_folder
from bdnmt_jax.data.task import Task
from bdnmt_jax.lexicon.fitting import fit_glossers
from bdnmt_jax.lexicon.glossing import Glosser
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.run_folder import replacing

logger = logging.getLogger(__name__)


def cached_glosser(
    task: Task, lexicons: tuple[Lexicon, Lexicon], corpora: tuple[Sequence[str], Sequence[str]]
) -> Glosser:
    """From the task's first language to its second. A cache that fails only costs time."""
    source, target = task.languages
    folder = cache_folder() / "gloss" / f"{_digest(str(task.folder.resolve()))}-{source}-{target}"
    name = _digest([_code(), [lexicon.entries for lexicon in lexicons], corpora])
    lock = filelock.FileLock(f"{folder}.lock")
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), lock:
        return Glosser.load(folder / name)
    logger.info("Fitting the dictionary to translate from %s to %s", source, target)
    glosser, _ = fit_glossers(lexicons, corpora, (source, target))
    with contextlib.suppress(OSError), lock, replacing(folder) as draft:
        glosser.save(draft / name)
    return glosser


def _code() -> list[str]:
    """What else decides a fit. A version number would miss the changes within a clone."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return [importlib.metadata.version("simplemma"), *(path.read_text("utf-8") for path in sources)]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
