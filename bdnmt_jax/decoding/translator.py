"""Lines of raw text in, lines of raw text out."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from bdnmt_jax.config import MAX_BEAM
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.ctranslate2_decoder import CTranslate2Decoder
from bdnmt_jax.decoding.decoder import Decoder, Search
from bdnmt_jax.decoding.model_folder import ModelCard, ModelFolder
from bdnmt_jax.decoding.one_way import OneWay, Translation, join
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.model.hardware import inference_dtype, tune_process
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params, Transformer
from bdnmt_jax.text.lines import normalise
from bdnmt_jax.text.sentences import split_sentences
from bdnmt_jax.text.words import TOKEN

# Characters times the beam. A translator that has been given this many will likely be given enough
# more to repay the compilation of a faster search.
_LONG_JOB = 2_000_000


class Translator:
    """Translates in each direction that its model was trained for."""

    def __init__(
        self, card: ModelCard, assets: Assets, decoder: Decoder | CTranslate2Decoder, params: Params
    ) -> None:
        self.card, self.assets, self._decoder, self._params = card, assets, decoder, params
        self._work = 0

    @classmethod
    def load(cls, path: str | os.PathLike[str], precision: str = "auto") -> Self:
        """Opens a run, a model folder or a CTranslate2 export."""
        folder = ModelFolder.open(Path(path))
        if not folder.card.directions:
            raise UserError(f"{path} has only been pretrained, and cannot translate yet.")
        if folder.is_ctranslate2:
            return cls(folder.card, folder.assets, CTranslate2Decoder(folder), {})
        tune_process()
        placement = Placement()
        model = Transformer(folder.card.architecture, inference_dtype(precision))
        return cls(folder.card, folder.assets, Decoder(model, placement), folder.params(placement))

    def translate(
        self,
        lines: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        beam: int | None = None,
        glossary: Lexicon | None = None,
    ) -> list[str]:
        """One translation for each line. Without languages, the text decides the direction."""
        found = self.translate_nbest(lines, source, target, beam=beam, best=1, glossary=glossary)
        return [translations[0].text for translations in found]

    def translate_nbest(
        self,
        lines: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        best: int,
        beam: int | None = None,
        glossary: Lexicon | None = None,
    ) -> list[list[Translation]]:
        """The `best` translations of each line, best first."""
        if isinstance(lines, str):
            raise TypeError("Pass a list of lines, not one string.")
        beam = max(self.card.beam, best) if beam is None else beam
        if not 1 <= best <= beam <= MAX_BEAM:
            raise UserError(f"The beam must be from 1 to {MAX_BEAM}, and nbest from 1 to the beam.")
        if glossary and self.card.slots == "none":
            raise UserError("This model was trained with lexicon.slots=none, so takes no glossary.")
        lines = [normalise(line) for line in lines]
        direction = self.direction(source, target, lines)
        language = self.card.languages[direction.source.language]
        paragraphs = [
            split_sentences(line, language) if any(map(str.isalpha, line)) else [] for line in lines
        ]
        # Each distinct sentence is translated once.
        sentences = list(dict.fromkeys(itertools.chain.from_iterable(paragraphs)))
        segmentation = self.assets.segmentation(*(view.language for view in direction))
        if glossary:
            segmentation = segmentation.with_terms(glossary)
            glossary = segmentation.split_lexicon(glossary)
        split = [segmentation.source.split(sentence) for sentence in sentences]
        self._work += beam * sum(map(len, split))
        often = self._work > _LONG_JOB
        one_way = OneWay(self.card, self.assets, direction, self._decoder, self._params, often)
        found = one_way.translate(split, Search(beam, best), glossary)
        by_sentence = dict(zip(sentences, found, strict=True))
        return [
            [
                join([by_sentence[sentence][rank] for sentence in paragraph], segmentation.join)
                for rank in range(best)
            ]
            if paragraph
            else [Translation(_untranslated(line), 0.0)] * best
            for line, paragraph in zip(lines, paragraphs, strict=True)
        ]

    def direction(
        self, source: str | None, target: str | None, lines: Sequence[str] = ()
    ) -> Direction:
        """The trained direction between these languages. `lines` settle a missing source."""
        codes = {direction: self.codes(direction) for direction in self.card.directions}
        fitting = [d for d, (s, t) in codes.items() if source in (s, None) and target in (t, None)]
        choices = ", ".join(f"{s} to {t}" for s, t in codes.values())
        if not fitting:
            raise UserError(
                f"The model does not translate from {source or 'any language'} to "
                f"{target or 'any language'}. It translates {choices}."
            )
        if len({direction.source for direction in fitting}) < len(fitting):
            raise UserError(f"Name the target language. The model translates {choices}.")
        if len(fitting) == 1:
            return fitting[0]
        text = " ".join(lines[:1000])[:100_000]
        return max(fitting, key=lambda d: self._likelihood(text, d.source.language))

    def codes(self, direction: Direction) -> tuple[str, str]:
        """The language codes of a direction's source and target."""
        source, target = (self.card.languages[view.language] for view in direction)
        return source, target

    def _likelihood(self, text: str, language: int) -> float:
        """A mean, because languages may split the same text into different numbers of words."""
        tokens = TOKEN.findall(self.assets.segmenter(language).split(text).lower())
        counts = self.assets.counts(language)
        shares = np.array([counts.get(token, 0) for token in tokens]) / sum(counts.values())
        return float(np.log(shares + 1e-7).sum() / max(len(tokens), 1))


def _untranslated(line: str) -> str:
    """A line without letters stays as it is; one with nothing visible is blank."""
    visible = any(character.isprintable() and not character.isspace() for character in line)
    return " ".join(line.splitlines()).strip() if visible else ""
