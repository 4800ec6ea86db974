"""Translates single sentences in one direction: slots, anchors, search, and the gloss's help."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding import combination
from bdnmt_jax.decoding.ctranslate2_decoder import CTranslate2Decoder
from bdnmt_jax.decoding.decoder import Decoder, Search
from bdnmt_jax.decoding.model_folder import ModelCard
from bdnmt_jax.lexicon.glossing import Glosser
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.slots import Bypass, Hidden
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import Tokenizer, word_starts
from bdnmt_jax.text.words import SLOTS


class Translation(NamedTuple):
    text: str
    score: float  # For each piece, and higher is better; 0 from greedy search.
    cut_off: bool = False  # Whether it reached its length limit before the model had ended it.


def join(
    parts: list[Translation], joiner: Callable[[Iterable[str]], str] = " ".join
) -> Translation:
    text = joiner(part.text for part in parts)
    score = sum(part.score for part in parts) / max(len(parts), 1)
    return Translation(text, score, any(part.cut_off for part in parts))


class Sources(NamedTuple):
    """Sentences as the model reads them. One that is too long has several parts."""

    hidden: list[Hidden]
    parts: Ragged
    owners: Int[np.ndarray, "parts"]

    def cut_alike(self, sentences: Ragged) -> Ragged:
        """Cuts a translation of each sentence into parts of the same proportions."""
        starts = self.parts.offsets[:-1]
        before = starts - starts[np.searchsorted(self.owners, self.owners)]
        wholes = np.bincount(self.owners, self.parts.lengths).astype(int).clip(min=1)
        cuts = before * sentences.lengths[self.owners] // wholes[self.owners]
        offsets = np.append(sentences.offsets[self.owners] + cuts, len(sentences.values))
        return Ragged(sentences.values, offsets)


@dataclasses.dataclass(frozen=True)
class OneWay:
    card: ModelCard
    assets: Assets
    direction: Direction
    decoder: Decoder | CTranslate2Decoder
    params: Params
    often: bool = False  # See `Decoder.decode`.

    def translate(
        self, sentences: list[str], search: Search, glossary: Lexicon | None
    ) -> list[list[Translation]]:
        """Each sentence's `search.best` translations, best first."""
        sources = self._read(sentences, glossary)
        guidable = search.beam > 1 and isinstance(self.decoder, Decoder)
        if not (sentences and guidable and self._uses_dictionary):
            return self._search(sources, search)

        glosses = self._glosser.translate([each.unanchored for each in sources.hidden])
        guides = self._writer.encode(glosses)
        wide = search._replace(best=search.beam, guidance=combination.GUIDANCE)
        found = self._search(sources, wide, sources.cut_alike(guides))
        # The gloss does better without slots, but only they can enforce a glossary.
        filled = map(Hidden.fill, sources.hidden, glosses)
        for row, gloss in zip(
            found, filled if glossary else self._glosser.translate(sentences), strict=True
        ):
            row.append(Translation(gloss, combination.GLOSS_SCORE))
        scores = combination.rescore(
            self._glosser,
            [[translation.text for translation in row] for row in found],
            np.array([[translation.score for translation in row] for row in found]),
            pieces=guides.lengths + 1,
            slots=np.array([len(each.fillers) for each in sources.hidden]),
            cuts=np.bincount(sources.owners) - 1,
        )
        return [_best(*pair, search.best) for pair in zip(found, scores.tolist(), strict=True)]

    @property
    def _uses_dictionary(self) -> bool:
        languages = (view.language for view in self.direction)
        return self.card.slots == "dictionary" and self.assets.has_lexicon(*languages)

    @property
    def _glosser(self) -> Glosser:
        return self.assets.glosser(self.direction.source.language)

    @property
    def _writer(self) -> Tokenizer:
        return self.assets.tokenizer_for(self.direction.target.language)

    def _read(self, sentences: list[str], glossary: Lexicon | None) -> Sources:
        source = self.direction.source
        hidden, reader = self._hide(sentences, glossary), self.assets.tokenizer_for(source.language)
        ids = reader.encode([sentence.text for sentence in hidden])
        if source.anchored:
            ids = self.assets.anchors(source.language).anchor(ids)
        return Sources(hidden, *_split_long(ids, self.card.max_length - 1, reader))

    def _hide(self, sentences: list[str], glossary: Lexicon | None) -> list[Hidden]:
        if self.card.slots == "none":
            # Slot characters that the text itself has stand for themselves.
            return [Hidden(each, [c for c in each if c in SLOTS]) for each in sentences]
        lookup = None
        if self._uses_dictionary:
            lookup = functools.cache(lambda word: self._glosser.lookup(word))
        source, target = (self.assets.counts(view.language) for view in self.direction)
        bypass = Bypass(source, target, lookup, self.direction.source.anchored)
        return [bypass.hide(sentence, glossary) for sentence in sentences]

    def _search(
        self, sources: Sources, search: Search, guides: Ragged | None = None
    ) -> list[list[Translation]]:
        """The model's hypotheses, with their parts joined and their slots filled."""
        hidden, parts, owners = sources
        decoded = self.decoder.decode(
            self.params, parts, *self.direction, search, guides=guides, often=self.often
        )
        pieces: list[list[Translation]] = [[] for _ in range(len(hidden) * search.best)]
        for index, text in enumerate(self._writer.decode(decoded.sentences)):
            part, rank = divmod(index, search.best)
            translation = Translation(
                text.strip(), float(decoded.scores[index]), bool(decoded.cut_off[index])
            )
            pieces[owners[part] * search.best + rank].append(translation)
        joined = map(join, pieces)
        return [
            [t._replace(text=sentence.fill(t.text)) for t in itertools.islice(joined, search.best)]
            for sentence in hidden
        ]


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


def _best(candidates: list[Translation], scores: list[float], count: int) -> list[Translation]:
    """The best under their new scores. A text is repeated only if too few are distinct."""
    rescored = (each._replace(score=score) for each, score in zip(candidates, scores, strict=True))
    ranked = sorted(rescored, key=lambda each: -each.score)
    texts = [each.text for each in ranked]
    distinct_first = sorted(range(len(texts)), key=lambda i: texts.index(texts[i]) < i)
    return [ranked[i] for i in sorted(distinct_first[:count])]
