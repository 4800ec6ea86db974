"""XLM's tokenisation, Moses and then BPE, in the ids that the rest of the package expects."""

import copy
import functools
import io
import json
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Self

import regex

from bdnmt_jax.extras import import_extra
from bdnmt_jax.text.languages import standard_code
from bdnmt_jax.text.lines import normalise
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import BYTES, FIRST_BYTE, FIRST_PIECE, FIRST_SLOT, MARKERS, Tokenizer
from bdnmt_jax.text.words import SLOTS

CONTINUES = "@@"  # Ends every piece but a word's last.
_NOT_PRINTED = regex.compile(r"(?!\s)[\p{Cc}\p{Cf}]")
_ACCENT = regex.compile(r"\p{Mn}")


class Moses:
    """Splits the text of one language into words, and joins them again."""

    def __init__(self, language: str, lowercase: bool) -> None:
        sacremoses, code = import_extra("sacremoses", "xlm"), standard_code(language)
        self._lowercase = lowercase
        self._normaliser = sacremoses.MosesPunctNormalizer(code, pre_replace_unicode_punct=True)
        self._tokenizer = sacremoses.MosesTokenizer(code)
        self._detokenizer = sacremoses.MosesDetokenizer(code)

    def split(self, line: str) -> list[str]:
        line = _NOT_PRINTED.sub("", self._normaliser.normalize(normalise(line)))
        text = self._tokenizer.tokenize(line, return_str=True, escape=False)
        if self._lowercase:
            text = _ACCENT.sub("", unicodedata.normalize("NFD", text.lower()))
        return list(text.split())

    def join(self, words: list[str]) -> str:
        return str(self._detokenizer.detokenize(words, unescape=False))


def segmenter(
    merges: Sequence[str], pieces: Collection[str] = ()
) -> Callable[[list[str]], list[str]]:
    """Applies BPE to words. Given `pieces`, it undoes any merge whose result is not among them."""
    bpe = import_extra("subword_nmt.apply_bpe", "xlm").BPE
    codes = io.StringIO("\n".join(["#version: 0.2", *merges]))
    return bpe(codes, separator=CONTINUES, vocab=pieces).segment_tokens


class MosesTokenizer(Tokenizer):
    """Not lossless: Moses normalises punctuation, and guesses where the spaces were."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        stored = json.loads(model)
        self.pieces = [*MARKERS, *SLOTS, *BYTES, *stored["pieces"]]
        self.size = len(self.pieces)
        self._ids = {piece: index for index, piece in enumerate(stored["pieces"], FIRST_PIECE)}
        self._ids |= {slot: index for index, slot in enumerate(SLOTS, FIRST_SLOT)}
        self._segment = segmenter(stored["merges"], self._ids)
        self._rules = functools.cache(functools.partial(Moses, lowercase=stored["lowercase"]))
        self._language = ""

    @classmethod
    def from_merges(cls, merges: Sequence[str], pieces: Sequence[str], lowercase: bool) -> Self:
        stored = {"merges": merges, "pieces": pieces, "lowercase": lowercase}
        return cls(json.dumps(stored, ensure_ascii=False).encode())

    def for_language(self, language: str) -> Self:
        tokenizer = copy.copy(self)
        tokenizer._language = language
        return tokenizer

    def encode(self, lines: Sequence[str], *, after_space: bool = True) -> Ragged:
        """A piece marks the end of its word, so what stands before the text changes nothing."""
        moses = self._rules(self._language)
        sentences = (self._segment(moses.split(line)) for line in lines)
        return Ragged.from_lists(
            [[index for piece in pieces for index in self._look_up(piece)] for pieces in sentences]
        )

    def decode(self, sentences: Ragged) -> list[str]:
        moses = self._rules(self._language)
        texts = (b"".join(map(self._bytes, ids)) for ids in sentences.to_lists())
        return [moses.join(text.decode(errors="replace").split()) for text in texts]

    def _spellings(self) -> list[str]:
        return [_spelling(piece) for piece in self.pieces[FIRST_PIECE:]]

    def _look_up(self, piece: str) -> list[int]:
        if piece in self._ids:
            return [self._ids[piece]]
        return [FIRST_BYTE + byte for byte in _spelling(piece).encode()]

    def _bytes(self, index: int) -> bytes:
        if FIRST_BYTE <= index < FIRST_PIECE:
            return bytes([index - FIRST_BYTE])
        return _spelling(self.pieces[index]).encode() if index >= FIRST_SLOT else b""


def _spelling(piece: str) -> str:
    return piece.removesuffix(CONTINUES) if piece.endswith(CONTINUES) else piece + " "
