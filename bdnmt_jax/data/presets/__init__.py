"""Real data in one flag: each preset builds an ordinary task folder in the user's cache."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import filelock
import regex

from bdnmt_jax.cache import cache_folder
from bdnmt_jax.data.presets import libreoffice, multi30k
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.run_folder import replacing

logger = logging.getLogger(__name__)

# Each fills a folder for two languages, given a scratch folder, and returns its credits.
PRESETS = {"multi30k": multi30k.build, "libreoffice": libreoffice.build}
_CREDITS = "README.md"
_CODE = regex.compile(r"[a-z]{2,3}(?:-[A-Z]{2})?")


def open_preset(name: str, languages: Sequence[str] = ()) -> Task:
    """Builds the task unless it is cached, and logs who made the data and on what terms."""
    if name not in PRESETS:
        raise UserError(f"data.preset is {name!r}. Choose one of {', '.join(PRESETS)}.")
    languages = languages or ("en", "fr")
    if not len(languages) == len(set(languages)) == 2 or not all(map(_CODE.fullmatch, languages)):
        raise UserError(
            f"data.languages is {','.join(languages)}. "
            "A preset takes two different codes, such as en,fr or en,pt-BR."
        )
    # Both orders share one folder, and so one split of the text.
    first, second = sorted(languages, key=lambda code: (code != "en", code))
    folder = cache_folder() / "presets" / f"{name}-{first}-{second}"
    if not folder.exists():
        _build(name, (first, second), folder)
    logger.info("The task is in %s\n%s", folder, (folder / _CREDITS).read_text("utf-8").strip())
    return Task.open(folder, languages)


def _build(name: str, pair: tuple[str, str], folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if folder.exists():  # Another process has built it meanwhile.
            return
        with replacing(folder) as draft, tempfile.TemporaryDirectory() as scratch:
            credits = PRESETS[name](draft, pair, Path(scratch))
            Task.open(draft, pair).lexicons(*pair)  # What cannot be read is never cached.
            (draft / _CREDITS).write_text("".join(f"- {line}\n" for line in credits), "utf-8")
