"""The files that text handling needs besides the weights: tokenizer, word counts and lexicons."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bdnmt_jax.lexicon.glossing import Glosser
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.segmentation import Segmentation
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.text.moses import MosesTokenizer
from bdnmt_jax.text.segmenter import Segmenter
from bdnmt_jax.text.subwords import Tokenizer


class Assets:
    """A folder of them, each read on first use. Lexicons join the first two languages.

    All but the segmenters hold text that the segmenters have split.
    """

    def __init__(self, folder: Path, languages: Sequence[str]) -> None:
        self.folder, self.languages = folder, tuple(languages)
        self.segmenter = functools.cache(self._segmenter)
        self.counts = functools.cache(self._counts)
        self.glosser = functools.cache(self._glosser)
        self.anchors = functools.cache(self._anchors)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        model = (self.folder / "tokenizer.model").read_bytes()
        return MosesTokenizer(model) if model.startswith(b"{") else Tokenizer(model)

    def tokenizer_for(self, language: int) -> Tokenizer:
        """The one to encode and decode with. The ids are the same in every language."""
        return self.tokenizer.for_language(self.languages[language])

    def segmentation(self, source: int, target: int) -> Segmentation:
        return Segmentation(self.segmenter(source), self.segmenter(target))

    def split(
        self, lines: Iterable[Sequence[str]], languages: Sequence[int]
    ) -> Iterator[tuple[str, ...]]:
        """Splits the sides of raw lines, each with its language's segmenter."""
        segmenters = [self.segmenter(language) for language in languages]
        return (tuple(map(Segmenter.split, segmenters, sides)) for sides in lines)

    def has_lexicon(self, source: int, target: int) -> bool:
        return source + target == 1 and self._lexicon_folder(source).exists()

    def word_by_word(self, language: int) -> Lexicon:
        """Each headword with its one most frequent translation."""
        return Lexicon(_read(self._lexicon_folder(language) / "word_by_word.json"))

    def anchor_lexicon(self, language: int) -> Lexicon:
        """Each headword that is anchored, with the translations that may replace it."""
        return Lexicon(_read(self._lexicon_folder(language) / "anchors.json"))

    def save_tokenizer(self, tokenizer: Tokenizer) -> None:
        (self.folder / "tokenizer.model").write_bytes(tokenizer.model)

    def save_segmenter(self, language: int, segmenter: Segmenter) -> None:
        _write(self._segmenter_file(language), dataclasses.asdict(segmenter))

    def save_counts(self, language: int, counts: Mapping[str, int]) -> None:
        _write(self.folder / f"counts.{self.languages[language]}.json", counts)

    def save_lexicons(
        self, language: int, glosser: Glosser, word_by_word: Lexicon, anchors: Lexicon
    ) -> None:
        folder = self._lexicon_folder(language)
        glosser.save(folder)
        _write(folder / "word_by_word.json", word_by_word.entries)
        _write(folder / "anchors.json", anchors.entries)

    def _segmenter(self, language: int) -> Segmenter:
        """A language with spaces has no file."""
        path = self._segmenter_file(language)
        return Segmenter(**_read(path)) if path.exists() else Segmenter()

    def _counts(self, language: int) -> dict[str, int]:
        """How often the training text has each lower-cased token."""
        return _read(self.folder / f"counts.{self.languages[language]}.json")

    def _glosser(self, language: int) -> Glosser:
        return Glosser.load(self._lexicon_folder(language))

    def _anchors(self, language: int) -> LookupTable:
        return LookupTable.build(self.anchor_lexicon(language), self.tokenizer_for(language))

    def _segmenter_file(self, language: int) -> Path:
        return self.folder / f"segmenter.{self.languages[language]}.json"

    def _lexicon_folder(self, language: int) -> Path:
        return self.folder / f"lexicon.{self.languages[language]}"


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _write(path: Path, mapping: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(mapping, ensure_ascii=False), "utf-8")
