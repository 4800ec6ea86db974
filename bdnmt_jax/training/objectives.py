"""Objectives. Each says only how examples are made from a sample of its corpus.

To add one, subclass `Objective` in a config file: see docs/recipes.md.
"""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from bdnmt_jax.config import Schedule
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.views import Direction, View, anchored, plain
from bdnmt_jax.decoding.decoder import Decoded
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import is_slot


@dataclasses.dataclass(frozen=True)
class Tools:
    """What an objective can use to make the examples of one round."""

    assets: Assets
    rng: np.random.Generator
    max_length: int
    redraw: bool
    decode: Callable[..., Decoded]  # `Decoder.decode`, given the current weights.

    def view(self, sentences: Ragged, view: View) -> Ragged:
        """Real text as it looks in a view."""
        if not view.anchored:
            return sentences
        table = self.assets.anchors(view.language)
        return table.anchor(sentences, self.rng if self.redraw else None)

    def noise(self, sentences: Ragged, noise: Noise) -> Ragged:
        return noise.apply(sentences, self.assets.tokenizer, self.rng)


@dataclasses.dataclass(frozen=True)
class Objective(abc.ABC):
    _: dataclasses.KW_ONLY
    corpus: str = "mono"
    max_lines: int = 0  # Reads only the corpus's first lines. 0 reads all.
    share: Schedule = 1.0  # Its part of a round's tokens, relative to the other objectives'.
    weight: Schedule = 1.0  # Multiplies its loss. At 0 the objective is skipped.

    masked: ClassVar[bool] = False  # Whether it trains the encoder alone, by masked LM.
    generates: ClassVar[bool] = False  # Whether it calls `Tools.decode`.

    @property
    @abc.abstractmethod
    def text(self) -> Corpus:
        """What it reads."""

    @property
    @abc.abstractmethod
    def views(self) -> tuple[View, ...]:
        """The views of its examples: for translation, the source's and then the target's."""

    @abc.abstractmethod
    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        """`sample` has the same lines from each side of `text`."""

    @property
    def direction(self) -> Direction | None:
        """The translation into real text that it teaches, if any."""
        if self.masked:
            return None
        source, target = self.views
        real = source.language != target.language and not target.anchored
        return Direction(source, target) if real else None


@dataclasses.dataclass(frozen=True)
class MLM(Objective):
    """Masked language modelling. On an anchored view this is ACP (Duan et al. 2020)."""

    view: View
    stream: bool = False  # Runs the sentences together, as XLM does.
    masked = True

    @property
    def text(self) -> Corpus:
        return Corpus(self.corpus, (self.view.language,), self.max_lines)

    @property
    def views(self) -> tuple[View, ...]:
        return (self.view,)

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        sentences = tools.view(sample[0], self.view)
        if self.stream:
            return Examples.stream(sentences, self.view, tools.max_length)
        return Examples.sentences(sentences, self.view)


@dataclasses.dataclass(frozen=True)
class _Pairwise(Objective):
    """An objective from one view to another, by default on parallel text."""

    source: View
    target: View

    @property
    def text(self) -> Corpus:
        return Corpus(self.corpus, (self.source.language, self.target.language), self.max_lines)

    @property
    def views(self) -> tuple[View, ...]:
        return self.source, self.target


@dataclasses.dataclass(frozen=True)
class TLM(_Pairwise):
    """Masked LM on a sentence joined to its translation (Lample and Conneau 2019)."""

    corpus: str = dataclasses.field(default="train", kw_only=True)
    masked = True

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        first, second = map(tools.view, sample, self.views)
        return Examples.joined(first, self.source, second, self.target)


@dataclasses.dataclass(frozen=True)
class MT(_Pairwise):
    """Supervised translation."""

    corpus: str = dataclasses.field(default="train", kw_only=True)
    noise: Noise = Noise()

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        source, target = map(tools.view, sample, self.views)
        return Examples.pairs(tools.noise(source, self.noise), self.source, target, self.target)


@dataclasses.dataclass(frozen=True)
class MinedMT(MT):
    """Translation of the pairs that mining finds in two monolingual corpora: see docs/mining.md."""

    corpus: str = dataclasses.field(default="mono", kw_only=True)

    @property
    def text(self) -> Corpus:
        return dataclasses.replace(super().text, mined=True)


@dataclasses.dataclass(frozen=True)
class Denoising(Objective):
    """Restores a sentence from a noisy copy."""

    view: View
    noise: Noise = Noise(shuffle=3, drop=0.1, blank=0.1)

    @property
    def text(self) -> Corpus:
        return Corpus(self.corpus, (self.view.language,), self.max_lines)

    @property
    def views(self) -> tuple[View, ...]:
        return self.view, self.view

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        target = tools.view(sample[0], self.view)
        return Examples.pairs(tools.noise(target, self.noise), self.view, target, self.view)


@dataclasses.dataclass(frozen=True)
class DictionaryBackTranslation(_Pairwise):
    """Restores target text from its gloss: back-translation that needs no trained model."""

    noise: Noise = Noise()

    @property
    def text(self) -> Corpus:
        return Corpus(self.corpus, (self.target.language,), self.max_lines, glossed=True)

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        target, gloss = sample
        source = tools.noise(tools.view(gloss, self.source), self.noise)
        return Examples.pairs(source, self.source, tools.view(target, self.target), self.target)


@dataclasses.dataclass(frozen=True)
class BackTranslation(_Pairwise):
    """Restores target text from the model's own translation of it into the source view.

    With an anchored view on one side, this is Anchored Training as published.
    """

    noise: Noise = Noise()
    generates = True

    @property
    def text(self) -> Corpus:
        return Corpus(self.corpus, (self.target.language,), self.max_lines)

    def examples(self, sample: tuple[Ragged, ...], tools: Tools) -> Examples:
        target = tools.view(sample[0], self.target)
        source = self.translate_back(target, tools).sentences
        # A pair with a slot on one side only would teach the model to drop or invent words.
        balanced = source.count(is_slot(source.values)) == target.count(is_slot(target.values))
        pairs = Examples.pairs(tools.noise(source, self.noise), self.source, target, self.target)
        return pairs.take(np.flatnonzero(balanced))

    def translate_back(self, target: Ragged, tools: Tools) -> Decoded:
        return tools.decode(target, self.target, self.source)


@dataclasses.dataclass(frozen=True)
class AnchoredTraining(BackTranslation):
    """Back-translation across the two views of bi-view AT, from an anchored to a plain view.

    The anchored target text is translated into real source text, which is then anchored too.
    So the model only ever reads anchored text and writes real text, in both directions.
    """

    def translate_back(self, target: Ragged, tools: Tools) -> Decoded:
        start, end = anchored(self.target.language), plain(self.source.language)
        anchors = tools.assets.anchors(end.language)
        return tools.decode(tools.view(target, start), start, end, anchors=anchors)
