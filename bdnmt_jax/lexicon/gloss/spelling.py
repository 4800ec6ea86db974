"""How a language writes its words: from raw text to the gloss's tokens, and back."""

import collections
import dataclasses
import functools
import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Self

import regex

from bdnmt_jax.text.words import SLOTS, URL, WORD, WORD_CHARACTER

# Addresses, `3.5`, `1,000`, `notes.txt` and `t-shirt` are whole; apostrophes are placed later.
_PIECE = regex.compile(
    rf"{URL}|{WORD.pattern}(?:(?:[-.@_'’]|(?<=\d)[,:/](?=\d)){WORD.pattern})*|\S"
)
_HYPHEN = regex.compile("(-)")
_APOSTROPHE = regex.compile("(['’])")
_WORD_EDGE = regex.compile(f"{WORD_CHARACTER}|[{SLOTS}]")
_FIRST_WORD = regex.compile(f"{WORD.pattern}|[{SLOTS}]")
_DIGIT = regex.compile(r"\d")
_Chunks = list[list[str]]  # A line: the tokens of each stretch between spaces.

SENTENCE_ENDS = frozenset(".!?。！？។။")


def is_number(token: str) -> bool:
    return _DIGIT.search(token) is not None


def is_word(token: str) -> bool:
    """Whether a token is spaced like a word, rather than as a mark or a clitic."""
    return token.isalnum() or bool(_WORD_EDGE.match(token) and _WORD_EDGE.match(token[-1]))


def fold(token: str) -> str:
    """The form under which a token is counted and looked up."""
    return token.lower().replace("’", "'")


def strip_accents(word: str) -> str:
    letters = unicodedata.normalize("NFD", word)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def capitalise(text: str) -> str:
    """Raises the first letter of the first word, if that word is all in lower case."""
    first = _FIRST_WORD.search(text)
    if not first or not first[0].islower():
        return text
    return text[: first.start()] + first[0].capitalize() + text[first.end() :]


class Tokeniser:
    """Splits a line. Hyphens are tokens, except within the given compounds, names and numbers."""

    def __init__(self, compounds: Iterable[str]) -> None:
        self.compounds = frozenset(compounds)
        self.split_chunk = functools.lru_cache(maxsize=1 << 18)(self._split_chunk)

    def __call__(self, line: str) -> list[str]:
        return [token for chunk in line.split() for token in self.split_chunk(chunk)]

    def _split_chunk(self, chunk: str) -> list[str]:
        """The tokens of text without spaces."""
        if chunk.isalpha():
            return [chunk]
        tokens = []
        for piece in _PIECE.findall(chunk):
            name = "-" in piece and piece.istitle()
            if name or "://" in piece or is_number(piece) or fold(piece) in self.compounds:
                tokens.append(piece)
                continue
            for part in filter(None, _HYPHEN.split(piece)):
                tokens += _split_elisions(part)
        return tokens


def _split_elisions(word: str) -> list[str]:
    """An apostrophe goes with the shorter side: `l'` `eau`, but `man` `'s`."""
    pieces = _APOSTROPHE.split(word)
    tokens = pieces[:1]
    for apostrophe, piece in zip(pieces[1::2], pieces[2::2], strict=True):
        if len(tokens[-1]) <= len(piece):
            tokens[-1] += apostrophe
            tokens.append(piece)
        else:
            tokens.append(apostrophe + piece)
    return [token for token in tokens if token]


@dataclasses.dataclass(frozen=True)
class Spelling:
    """The usual letter case of words, and the usual spacing of marks."""

    cases: dict[str, str]  # Only the words that are not written as they are folded.
    # Whether a mark touches the token before and the token after. There are two such pairs, for
    # its odd and even uses in a line, since `"` both opens and closes.
    touches: dict[str, list[list[bool]]]

    @classmethod
    def fit(cls, lines: Iterable[str], tokenise: Tokeniser) -> Self:
        chunked = [[tokenise.split_chunk(chunk) for chunk in line.split()] for line in lines]
        return cls(_learn_cases(chunked), _learn_touches(chunked))

    def join(self, tokens: Sequence[str]) -> str:
        """Writes tokens as one line."""
        parts = []
        uses: dict[str, int] = {}
        touch_next = True
        for token in tokens:
            touch_last, touch_next = touch_next, False
            if not is_word(token):
                mark = fold(token)
                uses[mark] = uses.get(mark, -1) + 1
                touches = self.touches.get(mark) or _usual_touches(mark)
                before, touch_next = touches[uses[mark] % 2]
                touch_last |= before
            parts.append(token if touch_last else " " + token)
        return "".join(parts)


def _learn_cases(lines: list[_Chunks]) -> dict[str, str]:
    # A capital at the start, or after most marks, says nothing about the word.
    forms = collections.Counter(
        token
        for chunks in lines
        for before, token in itertools.pairwise(itertools.chain(".", *chunks))
        if token.islower() or _WORD_EDGE.search(before) or before in ",-"
    )
    usual = {fold(form): form for form, _ in reversed(forms.most_common())}
    return {word: form for word, form in usual.items() if word != form}


def _learn_touches(lines: list[_Chunks]) -> dict[str, list[list[bool]]]:
    """Each word beside a mark is a vote. Even uses that got none follow the odd ones."""
    votes: dict[str, list[list[int]]] = {}
    for chunks in lines:
        tokens = [token for chunk in chunks for token in chunk]
        touching = [index > 0 for chunk in chunks for index in range(len(chunk))]
        uses: dict[str, int] = {}
        for index, token in enumerate(tokens):
            if not is_word(token):
                mark = fold(token)
                uses[mark] = uses.get(mark, -1) + 1
                vote = votes.setdefault(mark, [[0, 0], [0, 0]])[uses[mark] % 2]
                for side, other in enumerate((index - 1, index + 1)):
                    if 0 <= other < len(tokens) and _WORD_EDGE.search(tokens[other]):
                        vote[side] += 1 if touching[index + side] else -1
    return {
        mark: [
            [vote > 0 for vote in odd],
            [(vote or other) > 0 for vote, other in zip(even, odd, strict=True)],
        ]
        for mark, (odd, even) in votes.items()
    }


def _usual_touches(mark: str) -> list[list[bool]]:
    """The spacing of a mark that the corpus never showed, going by its kind."""
    if mark in "\"'":
        return [[False, True], [True, False]]
    first, last = unicodedata.category(mark[0]), unicodedata.category(mark[-1])
    before = first in ("Pe", "Pf") or mark[0] in ".,:;!?%…'-/"
    after = last in ("Ps", "Pi") or mark[-1] in "'-/"
    return [[before, after]] * 2
