"""Decodes with the models of a CTranslate2 export, in place of `Decoder`."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from bdnmt_jax.data.views import Direction, View
from bdnmt_jax.decoding.decoder import GREEDY, Decoded, Search, length_limit
from bdnmt_jax.decoding.model_folder import CTRANSLATE2, ModelCard, ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.extras import import_extra
from bdnmt_jax.model.hardware import cores
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import MASK, PAD, UNKNOWN

_BATCH_TOKENS = 2048  # Source tokens times beam.


def model_path(folder: Path, card: ModelCard, direction: Direction) -> Path:
    """Where an export keeps the model of one direction."""
    return folder / CTRANSLATE2 / direction.name(card.languages)


class CTranslate2Decoder:
    """Runs on the CPU, a batch on each core. Loads a direction's model on first use."""

    def __init__(self, folder: ModelFolder) -> None:
        self._folder = folder
        self._library = import_extra("ctranslate2", "ctranslate2")
        self._model = functools.cache(self._load)
        self._pieces = folder.assets.tokenizer.pieces
        self._ids = {piece: index for index, piece in enumerate(self._pieces)}

    def decode(
        self,
        params: Params,
        sentences: Ragged,
        source: View,
        target: View,
        search: Search = GREEDY,
        guides: Ragged | None = None,
        often: bool = False,
    ) -> Decoded:
        """As `Decoder.decode`. These models hold their weights, take no guide and never compile."""
        if not len(sentences):
            return Decoded(sentences, np.zeros(0), np.zeros(0, bool))
        model, pieces, ids = self._model(Direction(source, target)), self._pieces, self._ids
        positions = self._folder.card.architecture.max_positions
        limits = np.repeat(length_limit(sentences.lengths + 1, positions, np), search.best)
        results = model.translate_batch(
            [[pieces[token] for token in sentence] for sentence in sentences.to_lists()],
            max_batch_size=max(_BATCH_TOKENS // search.beam, 1),
            batch_type="tokens",
            beam_size=search.beam,
            num_hypotheses=search.best,
            length_penalty=search.length_penalty,
            max_decoding_length=int(limits.max()),
            suppress_sequences=[[pieces[token]] for token in (PAD, UNKNOWN, MASK)],
            return_scores=search.beam > 1,
        )
        found = Ragged.from_lists(
            [[ids[piece] for piece in text] for result in results for text in result.hypotheses]
        )
        scores = np.array([score for result in results for score in result.scores or [0.0]])
        return Decoded(found.truncated(limits), scores, found.lengths >= limits)

    def _load(self, direction: Direction) -> Any:
        path = model_path(self._folder.path, self._folder.card, direction)
        try:
            return self._library.Translator(str(path), inter_threads=cores(), intra_threads=1)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"{path}: the model is missing or damaged. Export it again.") from error
