"""The plain baseline: each word replaced by one translation, whatever its context."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.words import LETTERS, TOKEN, copy_case


def most_frequent(lexicon: Lexicon, target_counts: Mapping[str, int]) -> Lexicon:
    """Keeps each headword's translation that the target corpus has most often, the first on ties.

    This is Duan et al.'s rule. A phrase counts as often as its rarest token.
    """

    def count(translation: str) -> int:
        tokens = TOKEN.findall(translation.lower())
        return min((target_counts.get(token, 0) for token in tokens), default=0)

    entries = lexicon.entries.items()
    return Lexicon({word: {max(row, key=count): 1.0} for word, row in entries if row})


def word_by_word(
    lexicon: Lexicon,
    lines: Sequence[str],
    choose: Callable[[list[str]], str] = operator.itemgetter(0),
    min_coverage: float = 0.0,
) -> list[str]:
    """Replaces each headword, the longest phrase first, by default with its best translation.

    A line stays as it is if headwords make up less than `min_coverage` of its words.
    """
    outputs = []
    for line, spans in zip(lines, matches(lexicon, lines), strict=True):
        edges = [0, *itertools.chain.from_iterable(spans), len(line)]
        parts = [line[start:end] for start, end in itertools.pairwise(edges)]
        # Headwords alternate with the text between them.
        parts[1::2] = [
            copy_case(part, choose(_translations(lexicon, part))) for part in parts[1::2]
        ]
        uncovered = sum(bool(LETTERS.fullmatch(t)) for t in TOKEN.findall(" ".join(parts[::2])))
        enough = len(spans) >= min_coverage * (len(spans) + uncovered)
        outputs.append("".join(parts) if enough else line)
    return outputs


def matches(lexicon: Lexicon, lines: Iterable[str]) -> Iterator[list[tuple[int, int]]]:
    """Where each line's headwords start and end: from left to right, the longest first."""
    phrases = (TOKEN.findall(word) for word in lexicon.entries if not word.isalnum())
    longest = {tokens[0]: len(tokens) for tokens in sorted(filter(None, phrases), key=len)}
    for line in lines:
        tokens = [token.span() for token in TOKEN.finditer(line)]
        spans: list[tuple[int, int]] = []
        for index, (start, stop) in enumerate(tokens):
            if spans and start < spans[-1][1]:
                continue
            reach = longest.get(line[start:stop].lower(), 1)
            for _, end in reversed(tokens[index : index + reach]):
                if _translations(lexicon, line[start:end]):
                    spans.append((start, end))
                    break
        yield spans


def _translations(lexicon: Lexicon, text: str) -> list[str]:
    return lexicon.translations(" ".join(text.split()))
