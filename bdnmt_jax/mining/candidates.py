"""From two corpora to each sentence's likeliest translations. Every step is kept on disk."""

import dataclasses
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.mining import dictionary
from bdnmt_jax.mining.encoder import Encoder
from bdnmt_jax.mining.rescoring import ALONE, WITH_ENCODER, rescore
from bdnmt_jax.mining.search import Neighbours, nearest
from bdnmt_jax.mining.sentences import Sentences
from bdnmt_jax.mining.vectors import Indices, Vectors, Whitening, stored_vectors, unit

_DICTIONARY_WEIGHT = 0.2  # Of its cosine, against the encoder's.
_CHUNK = 8192


@dataclasses.dataclass(frozen=True)
class Candidates:
    """A file is named by a hash of all that it depends on, so none is ever out of date."""

    corpora: tuple[Sentences, Sentences]
    encoder: Encoder | None
    whiten: bool
    lexicons: tuple[Lexicon, Lexicon] | None
    folder: Path

    def find(self, k: int) -> tuple[Neighbours, Neighbours]:
        """At least `k` neighbours of each source sentence, and of each target sentence."""
        blend = WITH_ENCODER if self.encoder else ALONE
        k = max(k, blend.shortlist) if self.lexicons else k
        checkpoint = self._path("neighbours.npz", self._identity, k)
        found = nearest(self._vectors(0), self._vectors(1), k, checkpoint=checkpoint)
        return rescore(found, self.corpora, self._dictionary, blend) if self._dictionary else found

    def _vectors(self, side: int) -> Vectors:
        """All the evidence side by side, so that a cosine is a weighted mean of its cosines."""
        corpus, whitening = self.corpora[side], self._whitening
        if self._encoded and not whitening and not self._dictionary:
            return self._encoded[side]

        def compute(rows: Indices) -> Vectors:
            parts = []
            if self._encoded:
                vectors = self._encoded[side][rows]
                parts.append(unit(whitening(vectors, side) if whitening else vectors))
            if self._dictionary:
                parts.append(_DICTIONARY_WEIGHT**0.5 * self._dictionary.vectors(side, rows))
            return np.hstack(parts)

        path = self._path(f"{corpus.language}.vectors", self._identity)
        width = (self.encoder.width if self.encoder else 0) + dictionary.WIDTH * bool(self.lexicons)
        name = f"Combining {corpus.language}"
        return stored_vectors(path, (len(corpus), width), _CHUNK, compute, name)

    @functools.cached_property
    def _encoded(self) -> list[Vectors]:
        return [self._encode(self.encoder, side) for side in (0, 1)] if self.encoder else []

    def _encode(self, encoder: Encoder, side: int) -> Vectors:
        corpus = self.corpora[side]
        return stored_vectors(
            self._path(f"{corpus.language}.encoded", corpus.digest, encoder.identity),
            (len(corpus), encoder.width),
            encoder.chunk,
            lambda rows: encoder.embed([corpus[row] for row in rows], side),
            f"Encoding {corpus.language}",
        )

    @functools.cached_property
    def _whitening(self) -> Whitening | None:
        return Whitening.fit(self._encoded) if self.whiten and self._encoded else None

    @functools.cached_property
    def _dictionary(self) -> dictionary.DictionaryEvidence | None:
        return self.lexicons and dictionary.DictionaryEvidence(self.corpora, self.lexicons)

    @functools.cached_property
    def _identity(self) -> str:
        return _digest(
            [(corpus.language, corpus.digest) for corpus in self.corpora],
            self.encoder and (self.encoder.identity, self.whiten),
            self.lexicons and [lexicon.entries for lexicon in self.lexicons],
        )

    def _path(self, name: str, *inputs: Any) -> Path:
        return self.folder / f"{_digest(*inputs)}.{name}"


def _digest(*inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
