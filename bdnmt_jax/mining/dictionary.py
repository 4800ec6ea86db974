"""The dictionary as evidence: how much of each sentence has a translation in the other."""

import array
import functools
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float
from scipy import sparse

from bdnmt_jax.lexicon.gloss.lemmas import Lemmatiser
from bdnmt_jax.lexicon.gloss.spelling import strip_accents
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.segmentation import Segmentation
from bdnmt_jax.mining.sentences import Sentences
from bdnmt_jax.mining.vectors import Indices, Vectors, spread_sample, unit
from bdnmt_jax.text.segmenter import Segmenter
from bdnmt_jax.text.words import TOKEN, WORD

WIDTH = 1024
_STEM_LETTERS = 5
_UNTRANSLATED_WEIGHT = 0.5  # Of a stem that nothing in the other corpus translates.


class Stems:
    """One corpus as sets of stems: the first letters of each token's lemma, without accents."""

    def __init__(self, sentences: Sentences, segmenter: Segmenter) -> None:
        self.lemma = functools.cache(Lemmatiser(sentences.language, (), {}))
        self.ids: dict[str, int] = {}
        self.words: dict[str, int] = {}  # Each token of the corpus, with the id of its stem.
        columns, offsets = array.array("i"), array.array("q", [0])
        for sentence in sentences:
            columns.extend({*map(self._add, TOKEN.findall(segmenter.split(sentence.lower())))})
            offsets.append(len(columns))
        self.sets = sparse.csr_array((np.ones(len(columns), bool), columns, offsets))

    def find(self, text: str) -> Iterator[int]:
        """The stems of a translation's words that the corpus has."""
        for word in WORD.findall(text.lower()):
            stems = _stem(word), _stem(self.lemma(word))
            yield from (self.ids[stem] for stem in stems if stem in self.ids)

    def _add(self, word: str) -> int:
        if word not in self.words:
            self.words[word] = self.ids.setdefault(_stem(self.lemma(word)), len(self.ids))
        return self.words[word]


class DictionaryEvidence:
    """Stems are linked by the dictionary, or by being equal, as names and cognates are."""

    def __init__(
        self, corpora: tuple[Sentences, Sentences], lexicons: tuple[Lexicon, Lexicon]
    ) -> None:
        samples = [spread_sample(len(corpus)) for corpus in corpora]
        first, second = ([c[i] for i in rows] for c, rows in zip(corpora, samples, strict=True))
        segmentation = Segmentation.fit(lexicons, (first, second))
        source, target = map(Stems, corpora, (segmentation.source, segmentation.target))
        forward, backward = segmentation.split_lexicons(lexicons)
        links = _links(source, target, forward) + _links(target, source, backward).T
        self._sets, self._links = (source.sets, target.sets), (links.tocsr(), links.T.tocsr())

        self._weights = []
        for side in (0, 1):
            # A stem says little if it is frequent, or if frequent words translate to it.
            own = self._sets[side].sum(axis=0) / len(corpora[side])
            reached = self._translate(1 - side, samples[1 - side]).mean(axis=0)
            weights = np.sqrt(-np.log(np.maximum(own, reached).clip(max=0.99)))
            linked = self._links[side].sum(axis=1) > 0
            self._weights.append(weights * np.where(linked, 1, _UNTRANSLATED_WEIGHT))
        self._hashes = [_signed_hash(self._weights[side] ** 2, side) for side in (0, 1)]

    def vectors(self, side: int, sentences: Indices) -> Vectors:
        """A sentence's stems and their translations, hashed into one space for both languages."""
        own = self._sets[side][sentences] @ self._hashes[side]
        translated = self._translate(side, sentences) @ self._hashes[1 - side]
        return unit(unit(own.toarray()) + unit(translated.toarray()))

    def coverage(self, sources: Indices, targets: Indices) -> Float[np.ndarray, "sentences"]:
        """The harmonic mean of the shares of a pair's two sentences that the other translates."""
        pairs, shares = (sources, targets), []
        for side, weights in enumerate(self._weights):
            stems = self._sets[side][pairs[side]]
            matched = stems * self._translate(1 - side, pairs[1 - side])
            shares.append((matched @ weights) / (stems @ weights).clip(min=1e-9))
        return 2 * shares[0] * shares[1] / (shares[0] + shares[1]).clip(min=1e-9)

    def _translate(self, side: int, sentences: Indices) -> sparse.csr_array:
        """Which stems of the other language each sentence is linked to."""
        distinct, places = np.unique(sentences, return_inverse=True)
        linked = self._sets[side][distinct] @ self._links[side]
        linked.sort_indices()
        return linked[places]


def _stem(word: str) -> str:
    return strip_accents(word)[:_STEM_LETTERS] if word.isalpha() else word


def _links(source: Stems, target: Stems, lexicon: Lexicon) -> sparse.csr_array:
    def translations(word: str) -> Iterable[str]:
        return {*lexicon.entries.get(word, ()), *lexicon.entries.get(source.lemma(word), ())}

    links = {(index, target.ids[stem]) for stem, index in source.ids.items() if stem in target.ids}
    for word, index in source.words.items():
        links.update((index, other) for text in translations(word) for other in target.find(text))
    cells = np.array([*links], np.int32).reshape(-1, 2).T
    shape = len(source.ids), len(target.ids)
    return sparse.csr_array((np.ones(len(links), bool), tuple(cells)), shape)


def _signed_hash(weights: Float[np.ndarray, "stems"], seed: int) -> sparse.csr_array:
    """Sends each stem to one column. With random signs, collisions cancel on average."""
    rng, count = np.random.default_rng(seed), len(weights)
    values = (weights * rng.choice([-1, 1], count)).astype(np.float32)
    columns = rng.integers(WIDTH, size=count)
    return sparse.csr_array((values, columns, np.arange(count + 1)), (count, WIDTH))
