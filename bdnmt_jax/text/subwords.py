"""The joint SentencePiece model: raw text to ids and back, with no spelling lost."""

import functools
import io
import itertools
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Self

import numpy as np
import regex
import sentencepiece
from jaxtyping import Bool, Int
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import normalise
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.words import SLOTS, WORD

PAD, UNKNOWN, END, MASK = range(4)
MARKERS = "<pad>", "<unk>", "</s>", "<mask>"
BYTES = tuple(f"<0x{byte:02X}>" for byte in range(256))
FIRST_SLOT = len(MARKERS)
FIRST_BYTE = FIRST_SLOT + len(SLOTS)
FIRST_PIECE = FIRST_BYTE + len(BYTES)

SPACE = "\u2581"
_LINE_BREAK = regex.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
# Bits of `Tokenizer.kinds`: how a piece meets its neighbours.
_OPENS_WITH_LETTER, _CLOSES_WITH_LETTER, _BARE_SPACE, _OPENS_WITH_SPACE = 1, 2, 4, 8


class Tokenizer:
    """Ids below `FIRST_PIECE` are the same in every model: markers, slots, then the 256 bytes."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.size: int = self._processor.vocab_size()

    @classmethod
    def train(cls, corpora: Sequence[Sequence[str]], size: int, algorithm: str) -> Self:
        """Learns at most `size` pieces. Small corpora are repeated to weigh as much as any."""
        if size < (least := least_size(corpora)):
            raise UserError(
                f"tokenizer.size is {size}, but the characters of this text need {least}. "
                "Raise it, or set it to 0 to let the corpus decide."
            )
        most = max(map(len, corpora))
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(
                line[:1000]  # SentencePiece skips a line of over 4,192 bytes.
                for lines in corpora
                for line in itertools.islice(itertools.cycle(lines), most)
            ),
            model_writer=model,
            model_type=algorithm,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            pad_id=PAD,
            unk_id=UNKNOWN,
            eos_id=END,
            bos_id=-1,
            control_symbols=[MARKERS[MASK]],
            user_defined_symbols=list(SLOTS),
            minloglevel=2,
        )
        return cls(model.getvalue())

    @staticmethod
    def from_scores(scores: Mapping[str, float], algorithm: str) -> "Tokenizer":
        """A tokenizer with the settings of `train`, and pieces that were learnt elsewhere."""
        model = ModelProto(
            trainer_spec={"model_type": algorithm, "byte_fallback": True},
            normalizer_spec={"name": "identity", "remove_extra_whitespaces": False},
        )
        for piece in MARKERS:
            model.pieces.add(piece=piece, type="UNKNOWN" if piece == "<unk>" else "CONTROL")
        for kind, pieces in (("USER_DEFINED", SLOTS), ("BYTE", BYTES), ("NORMAL", scores)):
            for piece in pieces:
                model.pieces.add(piece=piece, type=kind, score=scores.get(piece, 0))
        return Tokenizer(model.SerializeToString())

    def for_language(self, language: str) -> Self:
        """SentencePiece treats all languages alike. XLM's Moses rules do not."""
        return self

    def encode(self, lines: Sequence[str], *, after_space: bool = True) -> Ragged:
        """Without `after_space`, encodes the text as it stands after `l'` or a bracket."""
        lines = [normalise(line) for line in lines]
        encoded = self._processor.encode(lines) if after_space else self._encode_unspaced(lines)
        for index, line in enumerate(lines):
            if SPACE in line:  # SentencePiece would take its own space mark for a space.
                head, *rest = line.split(SPACE)
                encoded[index] = self.encode([head], after_space=after_space).values.tolist()
                for ids in self._encode_unspaced(rest):
                    encoded[index] += [FIRST_BYTE + byte for byte in SPACE.encode()] + ids
        return Ragged.from_lists(encoded)

    def decode(self, sentences: Ragged) -> list[str]:
        """One line for each sentence, whatever bytes a model has written."""
        lines = (self._processor.decode(ids) for ids in sentences.to_lists())
        return [_LINE_BREAK.sub(" ", line) for line in lines]

    @functools.cached_property
    def pieces(self) -> list[str]:
        return list(self._processor.id_to_piece(list(range(self.size))))

    @functools.cached_property
    def kinds(self) -> Int[np.ndarray, "vocabulary"]:
        """What `word_starts` needs to know about each piece."""
        # A byte past ASCII is part of a character that the corpus lacks: most likely a letter.
        byte_pieces = [chr(byte) if byte < 128 else "a" for byte in range(256)]
        pieces = [SPACE + "."] * FIRST_SLOT + list(SLOTS) + byte_pieces + self._spellings()
        kinds = [
            _OPENS_WITH_LETTER * bool(WORD.match(piece[0]))
            + _CLOSES_WITH_LETTER * bool(WORD.match(piece[-1]))
            + _BARE_SPACE * (piece == SPACE)
            + _OPENS_WITH_SPACE * (piece[0] == SPACE)
            for piece in pieces
        ]
        return np.array(kinds, np.uint8)

    def _spellings(self) -> list[str]:
        """The text of each piece from `FIRST_PIECE` on."""
        return self.pieces[FIRST_PIECE:]

    def _encode_unspaced(self, lines: Sequence[str]) -> list[list[int]]:
        # A slot merges with nothing, so it soaks up the space that SentencePiece puts first.
        return [ids[2:] for ids in self._processor.encode([SLOTS[0] + line for line in lines])]


def least_size(corpora: Sequence[Sequence[str]]) -> int:
    """The pieces that a tokenizer needs before any merge: one for each character, and the space."""
    return FIRST_PIECE + len(set().union(*(set("".join(lines)) for lines in corpora))) + 1


def word_starts(
    kinds: Int[np.ndarray, "tokens"], xp: ModuleType = np
) -> Bool[np.ndarray, "tokens"]:
    """Where a word or a punctuation mark begins, given the `Tokenizer.kinds` of a token stream."""
    previous = xp.concatenate([xp.zeros(1, kinds.dtype), kinds])[:-1]
    inside_word = (previous & _CLOSES_WITH_LETTER != 0) & (kinds & _OPENS_WITH_LETTER != 0)
    after_bare_space = (previous & _BARE_SPACE != 0) & (kinds & _OPENS_WITH_SPACE == 0)
    return ~(inside_word | after_bare_space)


def is_slot(tokens: Int[np.ndarray, "tokens"]) -> Bool[np.ndarray, "tokens"]:
    return (tokens >= FIRST_SLOT) & (tokens < FIRST_BYTE)
