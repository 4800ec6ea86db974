"""Raw text in, raw text out."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int

from bdnmt_jax.config import MAX_BEAM
from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding import combination
from bdnmt_jax.decoding.ctranslate2_decoder import CTranslate2Decoder, is_ctranslate2
from bdnmt_jax.decoding.decoder import Decoder, Search
from bdnmt_jax.decoding.model_folder import ModelCard, ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.slots import Bypass, Hidden
from bdnmt_jax.model.hardware import compute_dtype, tune_process
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Params, Transformer
from bdnmt_jax.text.lines import normalise
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.sentences import split_sentences
from bdnmt_jax.text.subwords import Tokenizer, word_starts
from bdnmt_jax.text.words import split_tokens


class Translation(NamedTuple):
    text: str
    score: float  # For each piece, and higher is better; 0 from greedy search.
    cut_off: bool = False  # Whether it reached its length limit before the model had ended it.


class Translator:
    """Translates in each direction that its model was trained for."""

    def __init__(
        self, card: ModelCard, assets: Assets, decoder: Decoder | CTranslate2Decoder, params: Params
    ) -> None:
        self.card, self.assets, self._decoder, self._params = card, assets, decoder, params

    @classmethod
    def load(cls, path: str | os.PathLike[str], precision: str = "auto") -> Self:
        """Opens a run, a model folder or a CTranslate2 export."""
        folder = ModelFolder.open(Path(path))
        if not folder.card.directions:
            raise UserError(f"{path} has only been pretrained, and cannot translate yet.")
        if is_ctranslate2(folder):
            return cls(folder.card, folder.assets, CTranslate2Decoder(folder), {})
        tune_process()
        placement = Placement()
        model = Transformer(folder.card.architecture, compute_dtype(precision))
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
        found = self._translate_sentences(split, direction, Search(beam, best), glossary)
        by_sentence = dict(zip(sentences, found, strict=True))
        return [
            [
                _join([by_sentence[sentence][rank] for sentence in paragraph], segmentation.join)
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
        tokens = split_tokens(" ".join(lines[:1000]).lower())
        return max(fitting, key=lambda d: self._likelihood(tokens, d.source.language))

    def codes(self, direction: Direction) -> tuple[str, str]:
        """The language codes of a direction's source and target."""
        source, target = (self.card.languages[view.language] for view in direction)
        return source, target

    def _likelihood(self, tokens: list[str], language: int) -> float:
        counts = self.assets.counts(language)
        shares = np.array([counts.get(token, 0) for token in tokens]) / sum(counts.values())
        return float(np.log(shares + 1e-7).sum())

    def _translate_sentences(
        self, sentences: list[str], direction: Direction, search: Search, glossary: Lexicon | None
    ) -> list[list[Translation]]:
        reader, writer = (self.assets.tokenizer_for(view.language) for view in direction)
        hidden = self._hide(sentences, direction, glossary)
        ids = reader.encode([sentence.text for sentence in hidden])
        if direction.source.anchored:
            ids = self.assets.anchors(direction.source.language).anchor(ids)
        parts, owners = _split_long(ids, self.card.max_length - 1, reader)
        guidable = search.beam > 1 and isinstance(self._decoder, Decoder)
        if not (sentences and guidable and self._uses_dictionary(direction)):
            return self._decode(hidden, parts, owners, direction, search)

        glosser = self.assets.glosser(direction.source.language)
        glosses = glosser.translate([sentence.unanchored for sentence in hidden])
        guides = writer.encode(glosses)
        wide = search._replace(best=search.beam, guidance=combination.GUIDANCE)
        found = self._decode(hidden, parts, owners, direction, wide, guides.take(owners))
        # The gloss does better without slots, but only they can enforce a glossary.
        filled = map(Hidden.fill, hidden, glosses) if glossary else glosser.translate(sentences)
        candidates = [
            [*(translation.text for translation in translations), gloss]
            for translations, gloss in zip(found, filled, strict=True)
        ]
        scores = combination.rescore(
            glosser,
            candidates,
            np.array([[translation.score for translation in row] for row in found]),
            pieces=guides.lengths + 1,
            slots=np.array([len(sentence.fillers) for sentence in hidden]),
            cuts=np.bincount(owners) - 1,
        )
        return [
            _ranked(map(Translation, texts, row, [*(t.cut_off for t in translations), False]))
            for texts, row, translations in zip(candidates, scores.tolist(), found, strict=True)
        ]

    def _decode(
        self,
        hidden: list[Hidden],
        parts: Ragged,
        owners: Int[np.ndarray, "parts"],
        direction: Direction,
        search: Search,
        guides: Ragged | None = None,
    ) -> list[list[Translation]]:
        """Each sentence's hypotheses, with its parts joined and its slots filled."""
        decoded = self._decoder.decode(self._params, parts, *direction, search, guides=guides)
        texts = self.assets.tokenizer_for(direction.target.language).decode(decoded.sentences)
        pieces: list[list[Translation]] = [[] for _ in range(len(hidden) * search.best)]
        for index, text in enumerate(texts):
            part, rank = divmod(index, search.best)
            translation = Translation(
                text.strip(), float(decoded.scores[index]), bool(decoded.cut_off[index])
            )
            pieces[owners[part] * search.best + rank].append(translation)
        joined = map(_join, pieces)
        return [
            [t._replace(text=sentence.fill(t.text)) for t in itertools.islice(joined, search.best)]
            for sentence in hidden
        ]

    def _uses_dictionary(self, direction: Direction) -> bool:
        languages = (view.language for view in direction)
        return self.card.slots == "dictionary" and self.assets.has_lexicon(*languages)

    def _hide(
        self, sentences: list[str], direction: Direction, glossary: Lexicon | None
    ) -> list[Hidden]:
        if self.card.slots == "none":
            return [Hidden(sentence, []) for sentence in sentences]
        source, target = (view.language for view in direction)
        lookup = None
        if self._uses_dictionary(direction):
            lookup = functools.cache(lambda word: self.assets.glosser(source).lookup(word))
        counts = self.assets.counts(source), self.assets.counts(target)
        bypass = Bypass(*counts, lookup, direction.source.anchored)
        return [bypass.hide(sentence, glossary) for sentence in sentences]


def _untranslated(line: str) -> str:
    """A line without letters stays as it is; one with nothing visible is blank."""
    visible = any(character.isprintable() and not character.isspace() for character in line)
    return " ".join(line.splitlines()).strip() if visible else ""


def _split_long(sentences: Ragged, limit: int, tokenizer: Tokenizer) -> tuple[Ragged, np.ndarray]:
    """Cuts sentences over the limit into even parts, between words. Returns each part's owner."""
    cuts = []
    for index in np.flatnonzero(sentences.lengths > limit):
        start, end = sentences.offsets[index : index + 2]
        starts = start + np.flatnonzero(word_starts(tokenizer.kinds[sentences.values[start:end]]))
        while end - start > limit:
            ideal = start + (end - start) // -((start - end) // limit)
            nearest = starts[np.searchsorted(starts, ideal, side="right") - 1]
            start = nearest if nearest > start else ideal
            cuts.append(start)
    offsets = np.sort(np.concatenate([sentences.offsets, np.array(cuts, np.int64)]))
    owners = np.searchsorted(sentences.offsets, offsets[:-1], side="right") - 1
    return Ragged(sentences.values, offsets), owners


def _ranked(translations: Iterable[Translation]) -> list[Translation]:
    """Best first, with any repeat of a text after all the distinct ones."""
    ranked = sorted(translations, key=lambda translation: -translation.score)
    texts = [translation.text for translation in ranked]
    return [ranked[i] for i in sorted(range(len(texts)), key=lambda i: texts[i] in texts[:i])]


def _join(parts: list[Translation], join: Callable[[Iterable[str]], str] = " ".join) -> Translation:
    text = join(part.text for part in parts)
    score = sum(part.score for part in parts) / max(len(parts), 1)
    return Translation(text, score, any(part.cut_off for part in parts))
