"""The plain baseline: each word replaced by one translation, whatever its context."""

from collections.abc import Mapping, Sequence

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.words import TOKEN, copy_case


def most_frequent(lexicon: Lexicon, target_counts: Mapping[str, int]) -> Lexicon:
    """Keeps each headword's translation that the target corpus has most often, the first on ties.

    This is Duan et al.'s rule. A phrase counts as often as its rarest token.
    """

    def count(translation: str) -> int:
        tokens = TOKEN.findall(translation.lower())
        return min((target_counts.get(token, 0) for token in tokens), default=0)

    entries = lexicon.entries.items()
    return Lexicon({word: {max(row, key=count): 1.0} for word, row in entries if row})


def word_by_word(lexicon: Lexicon, lines: Sequence[str]) -> list[str]:
    """Replaces each headword by its best translation, the longest phrase first."""
    phrases = (word for word in lexicon.entries if not word.isalnum())
    longest = max((len(TOKEN.findall(phrase)) for phrase in phrases), default=1)
    return [_replace(lexicon, line, max(longest, 1)) for line in lines]


def _replace(lexicon: Lexicon, line: str, longest: int) -> str:
    spans = [match.span() for match in TOKEN.finditer(line)]
    parts, done = [], 0
    for index, (start, _) in enumerate(spans):
        if start < done:
            continue
        for _, end in reversed(spans[index : index + longest]):
            if translations := lexicon.translations(" ".join(line[start:end].split())):
                parts += [line[done:start], copy_case(line[start:end], translations[0])]
                done = end
                break
    return "".join(parts) + line[done:]
