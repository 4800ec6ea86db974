"""Vocabularies made elsewhere: used as they are, or trimmed into a `Tokenizer` for one task."""

import abc
import base64
import dataclasses
import functools
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
from google.protobuf.message import DecodeError
from jaxtyping import Int
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from bdnmt_jax.errors import UserError
from bdnmt_jax.text import hub
from bdnmt_jax.text.lines import normalise
from bdnmt_jax.text.moses import CONTINUES, Moses, MosesTokenizer, segmenter
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, FIRST_PIECE, FIRST_SLOT, SPACE, UNKNOWN, Tokenizer
from bdnmt_jax.text.words import SLOTS

_Piece = ModelProto.SentencePiece


class Vocabulary(abc.ABC):
    """`ids` and `markers` are the pretrained model's own: the rows of its embedding table."""

    ids: dict[str, int]  # Of the pieces that spell text.
    markers: tuple[int, int, int, int]  # Padding, unknown, end and mask.

    @abc.abstractmethod
    def encode(self, lines: Sequence[str], language: str) -> Ragged:
        """The model's own ids, between the marks that it was pretrained with."""

    def trimmed(self, corpora: Mapping[str, Sequence[str]], size: int) -> Tokenizer:
        """Keeps the pieces that each language's lines use: at most `size` ids, if that is not 0.

        Every character of the text gets a piece. The rest go by frequency, languages counting
        equally. Unless `size` cuts it short, the text is split as it was before.
        """
        alphabet = set().union(*(self._alphabet(lines, code) for code, lines in corpora.items()))
        if size and size < (least := FIRST_PIECE + len(alphabet)):
            raise UserError(
                f"tokenizer.size is {size}, but the characters of this text need {least}. "
                "Raise it, or set it to 0 to keep every piece that the text uses."
            )
        whole = self._tokenizer([*self.ids, *sorted(alphabet - self.ids.keys())])
        counts = np.zeros(whole.size)
        for code, lines in corpora.items():
            tokens = whole.for_language(code).encode(lines).values
            counts += np.bincount(tokens, minlength=whole.size) / max(len(tokens), 1)
        shares: dict[str, float] = {}
        for index in FIRST_PIECE + np.flatnonzero(counts[FIRST_PIECE:]):
            for piece in self._needs(whole.pieces[index]) - alphabet:
                shares[piece] = shares.get(piece, 0) + counts[index]
        ranked = sorted(shares, key=lambda piece: (-shares[piece], len(piece), piece))
        kept = alphabet.union(ranked[: size - FIRST_PIECE - len(alphabet) if size else None])
        return self._tokenizer([piece for piece in whole.pieces[FIRST_PIECE:] if piece in kept])

    def rows(self, tokenizer: Tokenizer) -> Int[np.ndarray, "vocabulary"]:
        """The model's id for each id of a trimmed tokenizer, or -1 where it has none."""
        # The model knows a character such as "，" only in the form that it normalised it to.
        pieces = [
            self.ids.get(piece, self.ids.get(unicodedata.normalize("NFKC", piece), -1))
            for piece in tokenizer.pieces[FIRST_PIECE:]
        ]
        return np.array([*self.markers, *[-1] * (FIRST_PIECE - FIRST_SLOT), *pieces])

    @abc.abstractmethod
    def _alphabet(self, lines: Sequence[str], language: str) -> set[str]:
        """The one-character pieces that can spell these lines."""

    @abc.abstractmethod
    def _tokenizer(self, pieces: Sequence[str]) -> Tokenizer: ...

    def _needs(self, piece: str) -> set[str]:
        """What a vocabulary must hold for the tokenizer to arrive at this piece."""
        return {piece}


class SentencePieceVocabulary(Vocabulary):
    """Numbered as in XLM-R and mBART, which put a padding id among SentencePiece's markers."""

    def __init__(self, path: Path) -> None:
        try:
            model = _convert(hub.read_json(path)) if path.suffix == ".json" else _parse(path)
            self._processor = sentencepiece.SentencePieceProcessor(
                model_proto=model.SerializeToString()
            )
            self._processor.encode("a")  # An empty model fails only when it is used.
        except (DecodeError, RuntimeError, LookupError, TypeError, ValueError):
            raise UserError(f"{path} is not a SentencePiece model, or is damaged.") from None
        self._type = model.trainer_spec.model_type
        known = self._type in (TrainerSpec.UNIGRAM, TrainerSpec.BPE)
        if not known or model.trainer_spec.treat_whitespace_as_suffix:
            raise UserError(f"{path} must be a unigram or BPE model whose pieces start at spaces.")
        self._scores = {piece.piece: piece.score for piece in model.pieces}
        self.ids = {
            piece.piece: index
            for index, piece in enumerate(model.pieces, 1)
            if piece.type == _Piece.NORMAL and set(piece.piece).isdisjoint(SLOTS)
        }
        self.markers = 1, 3, 2, len(model.pieces) + 1

    def encode(self, lines: Sequence[str], language: str) -> Ragged:
        unknown, end = self.markers[UNKNOWN], self.markers[END]
        return Ragged.from_lists(
            [
                [0, *(index + 1 if index else unknown for index in ids), end]
                for ids in self._processor.encode(list(lines))
            ]
        )

    def _alphabet(self, lines: Sequence[str], language: str) -> set[str]:
        return set(normalise(" ".join(lines))) - {" ", "\0", *SLOTS} | {SPACE}

    def _tokenizer(self, pieces: Sequence[str]) -> Tokenizer:
        least = min(self._scores.values())
        scores = {piece: self._scores.get(piece, least) for piece in pieces}
        return Tokenizer.from_scores(scores, TrainerSpec.ModelType.Name(self._type))

    def _needs(self, piece: str) -> set[str]:
        if self._type == TrainerSpec.UNIGRAM:
            return {piece}
        parts = {piece[start:end] for end in range(len(piece) + 1) for start in range(end)}
        return {part for part in parts if part in self.ids}  # BPE merges its way up through these.


@dataclasses.dataclass
class XlmVocabulary(Vocabulary):
    ids: dict[str, int]
    markers: tuple[int, int, int, int]
    merges: list[str]
    lowercase: bool  # And without accents, as in XLM's 15-language models.

    def encode(self, lines: Sequence[str], language: str) -> Ragged:
        """XLM began a sentence with its end mark, not with the `<s>` that `transformers` adds."""
        unknown, end = self.markers[UNKNOWN], self.markers[END]
        moses = Moses(language, self.lowercase)
        sentences = (self._segment(moses.split(line)) for line in lines)
        return Ragged.from_lists(
            [[end, *(self.ids.get(each, unknown) for each in pieces), end] for pieces in sentences]
        )

    @functools.cached_property
    def _segment(self) -> Callable[[list[str]], list[str]]:
        return segmenter(self.merges)

    def _alphabet(self, lines: Sequence[str], language: str) -> set[str]:
        # Moses changes characters, but not by their context, so each need only be tried once.
        words = Moses(language, self.lowercase).split(" ".join(sorted(set("".join(lines)))))
        characters = set("".join(words)) - set(SLOTS)
        return characters | {character + CONTINUES for character in characters}

    def _tokenizer(self, pieces: Sequence[str]) -> Tokenizer:
        return MosesTokenizer.from_merges(self.merges, pieces, self.lowercase)


def open_vocabulary(name: str) -> Vocabulary:
    """`name` is a SentencePiece file, a Hugging Face folder, or a name on the Hub."""
    if Path(name).is_file():
        return SentencePieceVocabulary(Path(name))
    path = hub.find(name, "sentencepiece.bpe.model", "spiece.model", "vocab.json", "tokenizer.json")
    return _open_xlm(name, path) if path.name == "vocab.json" else SentencePieceVocabulary(path)


def _open_xlm(name: str, path: Path) -> XlmVocabulary:
    stored = hub.read_json(path)
    try:
        pad, unknown, end, mask = (stored[m] for m in ("<pad>", "<unk>", "</s>", "<special1>"))
        # Hugging Face marks a word's last piece; XLM marked the others. 14 ids are reserved.
        ids = {
            piece.removesuffix("</w>") if piece.endswith("</w>") else piece + CONTINUES: index
            for piece, index in stored.items()
            if index >= 14 and set(piece).isdisjoint(SLOTS)
        }
    except (KeyError, TypeError):
        raise UserError(
            f"{name} has neither a SentencePiece model nor XLM's vocabulary. Name one that has."
        ) from None
    codes = hub.find(name, "merges.txt")
    settings = hub.read_json(hub.find(name, "tokenizer_config.json"))
    lowercase = bool(settings.get("do_lowercase_and_remove_accent", True))
    return XlmVocabulary(ids, (pad, unknown, end, mask), _read_merges(codes), lowercase)


def _read_merges(path: Path) -> list[str]:
    """A line is two pieces and perhaps a count. Moses leaves no word with a space in it."""
    lines = (line.split() for line in path.read_text("utf-8-sig", "replace").split("\n"))
    if not (merges := [" ".join(fields[:2]) for fields in lines if len(fields) >= 2]):
        raise hub.damaged(path)
    return merges


def _parse(path: Path) -> ModelProto:
    return ModelProto.FromString(path.read_bytes())


def _convert(stored: dict[str, Any]) -> ModelProto:
    """From XLM-R's `tokenizer.json`, the only form in which `transformers` 5 saves it."""
    vocabulary = stored["model"]["vocab"]
    if [piece for piece, _ in vocabulary[:4]] != ["<s>", "<pad>", "</s>", "<unk>"]:
        raise ValueError("Not numbered as XLM-R is")
    markers = [("<unk>", _Piece.UNKNOWN), ("<s>", _Piece.CONTROL), ("</s>", _Piece.CONTROL)]
    model = ModelProto(pieces=[_Piece(piece=piece, type=kind) for piece, kind in markers])
    model.pieces.extend(_Piece(piece=p, score=s) for p, s in vocabulary[4:] if p != "<mask>")
    model.normalizer_spec.precompiled_charsmap = b"".join(_charsmaps(stored["normalizer"] or {}))
    return model


def _charsmaps(normaliser: dict[str, Any]) -> Iterable[bytes]:
    for step in normaliser.get("normalizers", [normaliser]):
        yield base64.b64decode(step.get("precompiled_charsmap") or "")
