"""Turns a task folder into assets and token stores, and again only if its inputs change."""

import dataclasses
import hashlib
import logging
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from ml_collections import ConfigDict

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.learning import learn_assets
from bdnmt_jax.data.store import open_store, write_store
from bdnmt_jax.data.survey import chunks, sample_lines
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.slots import RareWords
from bdnmt_jax.run_folder import read_record, replacing, write_record
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import Tokenizer

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Prepared:
    assets: Assets
    stores: dict[Corpus, tuple[Ragged, ...]]

    @classmethod
    def open(cls, folder: Path, languages: Sequence[str], corpora: Sequence[Corpus]) -> Self:
        stores = {corpus: open_store(folder / corpus.key) for corpus in corpora}
        return cls(Assets(folder / "assets", languages), stores)


def prepare(
    config: ConfigDict,
    task: Task,
    corpora: Sequence[Corpus],
    folder: Path,
    tokenizer: Tokenizer | None = None,
    mine: Callable[[Corpus], Iterable[Sequence[str]]] | None = None,
) -> Prepared:
    """Trains a tokenizer, unless given that of the model to start from.

    `mine` finds the pairs of a mined corpus.
    """
    fingerprint = {
        "files": input_digests(config, task, corpora),
        "corpora": sorted(corpus.key for corpus in corpora),
        "languages": list(task.languages),
        "settings": [config.init_from, config.tokenizer.to_dict(), config.lexicon.to_dict()],
        "pretrained": config.pretrained,
        "mining": config.mining.to_dict(),
    }
    record = folder / "inputs.json"
    if not record.exists() or read_record(record) != fingerprint:
        logger.info("The inputs have changed: preparing again" if record.exists() else "Preparing")
        with replacing(folder) as draft:
            assets = Assets(draft / "assets", task.languages)
            pseudo = learn_assets(config, task, corpora, assets, tokenizer)
            for corpus in corpora:
                (draft / corpus.key).mkdir()
                if mine and corpus.mined:
                    lines = assets.split(mine(corpus), corpus.languages)
                else:
                    lines = pseudo.read(corpus, task, assets)
                encoded = _encode(corpus, lines, task, assets, config.lexicon.slots != "none")
                write_store(draft / corpus.key, encoded, len(corpus.languages) + corpus.glossed)
            write_record(draft / record.name, fingerprint)
    return Prepared.open(folder, task.languages, corpora)


def input_digests(config: ConfigDict, task: Task, corpora: Sequence[Corpus]) -> dict[str, str]:
    """A hash of each file that training reads, by its name."""
    paths = [path for corpus in corpora for path in corpus.paths(task)]
    paths += task.dictionary_files(task.languages[0], task.languages[1], config.data.dictionaries)
    return {path.name: _digest(path) for path in sorted(set(paths))}


def _encode(
    corpus: Corpus, lines: Iterable[Sequence[str]], task: Task, assets: Assets, slots: bool
) -> Iterator[list[Ragged]]:
    language = corpus.languages[0]
    rare_words = RareWords(assets.counts(language), random.Random(corpus.key))
    if corpus.glossed:
        lines = zip(sample_lines(line for (line,) in lines))
    read = kept = 0
    for chunk in chunks(lines):
        read += len(chunk)
        chunk = [sides for sides in chunk if all(sides)]
        kept += len(chunk)
        if slots:
            chunk = list(map(rare_words.hide, chunk))
        columns: list[Sequence[str]] = list(zip(*chunk, strict=True))
        if corpus.glossed:
            columns.append(assets.glosser(language).translate(columns[0]))
        languages = [*corpus.languages, 1 - language]  # A gloss is in the other language.
        yield [assets.tokenizer_for(languages[i]).encode(side) for i, side in enumerate(columns)]
    names = " and ".join(map(str, corpus.paths(task)))
    if not kept:
        raise UserError(f"{names}: no line has text on every side.")
    if kept < read:
        logger.info("%s: left out %s blank lines of %s", names, f"{read - kept:,}", f"{read:,}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
