"""How a language writes its words: from raw text to the gloss's tokens, and back."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Self

import regex

from bdnmt_jax.text.words import SLOTS, WORD_CHARACTER

_LETTERS = f"{WORD_CHARACTER}+"
# Addresses, `3.5`, `1,000`, `notes.txt` and `t-shirt` are whole; apostrophes are placed later.
_PIECE = regex.compile(
    rf"\w+://\S*[\w/]|{_LETTERS}(?:(?:[-.@_'’]|(?<=\d)[,:/](?=\d)){_LETTERS})*|\S"
)
_ELISION = regex.compile(rf"({_LETTERS})(['’])({_LETTERS})")
_WORD_EDGE = regex.compile(f"{WORD_CHARACTER}|[{SLOTS}]")
_DIGIT = regex.compile(r"\d")

Splitter = Callable[[str], tuple[str, ...]]


def is_number(token: str) -> bool:
    return _DIGIT.search(token) is not None


def is_word(token: str) -> bool:
    """Whether a token is spaced like a word, rather than as a mark or a clitic."""
    return token.isalnum() or bool(_WORD_EDGE.match(token) and _WORD_EDGE.match(token[-1]))


def fold(token: str) -> str:
    """The form under which a token is counted and looked up."""
    return token.lower().replace("’", "'")


def splitter(headwords: Container[str]) -> Splitter:
    """A cached function from text without spaces to tokens. Headwords keep their hyphens."""

    def split_piece(piece: str) -> list[str]:
        if "://" in piece:
            return [piece]
        if match := _ELISION.search(piece):
            # The apostrophe goes with the shorter side: `l'` `eau`, but `man` `'s`.
            left, right = piece[: match.start(2)], piece[match.end(2) :]
            if len(match[1]) <= len(match[3]) and not match.start():
                return [left + match[2], *split_piece(right)]
            return [*split_piece(left), match[2] + match[3], *split(piece[match.end() :])]
        if "-" not in piece or fold(piece) in headwords or is_number(piece):
            return [piece]
        return [part for part in regex.split("(-)", piece) if part]

    @functools.lru_cache(maxsize=1 << 18)
    def split(chunk: str) -> tuple[str, ...]:
        if chunk.isalpha():
            return (chunk,)
        return tuple(token for piece in _PIECE.findall(chunk) for token in split_piece(piece))

    return split


def tokenise(line: str, split: Splitter) -> list[str]:
    return [token for chunk in line.split() for token in split(chunk)]


@dataclasses.dataclass(frozen=True)
class Spelling:
    """The usual letter case of words, and the usual spacing of marks."""

    cases: dict[str, str]  # Only the words that are not written as they are folded.
    # Whether a mark touches the token before and the token after. There are two such pairs, for
    # its odd and even uses in a line, since `"` both opens and closes.
    touches: dict[str, list[list[bool]]]

    @classmethod
    def fit(cls, lines: Iterable[str], split: Splitter) -> Self:
        forms: collections.Counter[str] = collections.Counter()
        votes: dict[str, list[list[int]]] = {}
        for line in lines:
            chunks = [split(chunk) for chunk in line.split()]
            tokens = [token for chunk in chunks for token in chunk]
            # A capital after a mark or at the start says nothing about the word.
            forms.update(
                token
                for before, token in zip(["."] + tokens, tokens, strict=False)
                if before not in '.!?:"' or token.islower()
            )
            touching = [index > 0 for chunk in chunks for index in range(len(chunk))]
            uses: dict[str, int] = {}
            for index, token in enumerate(tokens):
                if not is_word(token):
                    mark = fold(token)
                    uses[mark] = uses.get(mark, -1) + 1
                    vote = votes.setdefault(mark, [[0, 0], [0, 0]])[uses[mark] % 2]
                    for side, other in enumerate((index - 1, index + 1)):
                        if 0 <= other < len(tokens) and is_word(tokens[other]):
                            vote[side] += 1 if touching[index + side] else -1
        usual = {fold(form): form for form, _ in reversed(forms.most_common())}
        return cls(
            {word: form for word, form in usual.items() if word != form},
            {
                mark: [[vote > 0 for vote in odd], [(b or a) > 0 for a, b in zip(odd, even)]]
                for mark, (odd, even) in votes.items()
            },
        )

    def join(self, tokens: Sequence[str]) -> str:
        """Writes tokens as one line."""
        parts = []
        uses: dict[str, int] = {}
        touch_next = True
        for token in tokens:
            touch_last, touch_next = touch_next, False
            if not token.isalpha() and (mark := fold(token)) in self.touches:
                uses[mark] = uses.get(mark, -1) + 1
                before, touch_next = self.touches[mark][uses[mark] % 2]
                touch_last |= before
            parts.append(token if touch_last else " " + token)
        return "".join(parts)
