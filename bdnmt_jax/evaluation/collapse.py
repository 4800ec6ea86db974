"""Signs that a model has stopped translating, found without references.

Word counts of the two training corpora stand in for a language identifier. They are counts of
lower-case `TOKEN`s.
"""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import regex

from bdnmt_jax.text.words import LETTERS, UNSPACED, split_tokens

# A word belongs to a language if it is this many times more frequent there than in the other.
_DOMINANCE = 10
_STUTTER = regex.compile(r"(\p{L}{2,8})\1{3}")
_LOOP_REPEATS = 3
_LOOP_TOKENS = 4  # The shortest loop, so that `...` and `very very very` are not loops.
_LOOP_PERIOD = 12
_SAME_OUTPUT_SOURCES = 4
_WARNING_SHARE = 0.1
_SOURCE, _TARGET = "source", "target"


@dataclasses.dataclass(frozen=True)
class CollapseRates:
    """The share of lines, from 0 to 1, that fail in each way. A line may fail in several."""

    copied: float
    wrong_language: float
    repeated: float
    empty: float

    def summary(self) -> str:
        rates = dataclasses.asdict(self).items()
        return ", ".join(f"{name.replace('_', ' ')} {share:.1%}" for name, share in rates)

    def warnings(self) -> list[str]:
        """A sentence for each rate that is well above what human translations show."""
        symptoms = (
            (self.copied, "copy their source instead of translating it"),
            (self.wrong_language, "are mostly in the source language"),
            (self.repeated, "repeat themselves, or are the same for different sources"),
            (self.empty, "are empty"),
        )
        return [
            f"{share:.0%} of the translations {symptom}."
            for share, symptom in symptoms
            if share > _WARNING_SHARE
        ]


def collapse_rates(
    sources: Sequence[str],
    hypotheses: Sequence[str],
    source_counts: Mapping[str, int],
    target_counts: Mapping[str, int],
) -> CollapseRates:
    """Checks each translation against its source. Blank sources are left out."""
    languages = _Languages(source_counts, target_counts)
    pairs = [pair for pair in zip(sources, hypotheses, strict=True) if pair[0].strip()]
    sources_of = collections.defaultdict(set)
    for source, hypothesis in pairs:
        sources_of[hypothesis].add(tuple(split_tokens(source.lower())))
    copied = wrong_language = repeated = empty = 0
    for source, hypothesis in pairs:
        if not hypothesis.strip():
            empty += 1
            continue
        sides = languages.sides(hypothesis)
        copied += _is_copy(source, hypothesis, languages)
        wrong_language += sides.count(_SOURCE) > sides.count(_TARGET)
        repeated += len(sources_of[hypothesis]) >= _SAME_OUTPUT_SOURCES or (
            _has_loop(hypothesis) and not _has_loop(source)
        )
    lines = max(len(pairs), 1)
    return CollapseRates(copied / lines, wrong_language / lines, repeated / lines, empty / lines)


def foreign_share(
    hypotheses: Sequence[str], source_counts: Mapping[str, int], target_counts: Mapping[str, int]
) -> float:
    """Of the words that belong to one language, the share that belong to the source language."""
    languages = _Languages(source_counts, target_counts)
    sides = [side for line in hypotheses for side in languages.sides(line)]
    return sides.count(_SOURCE) / max(sides.count(_SOURCE) + sides.count(_TARGET), 1)


class _Languages:
    """Tells which corpus a word is typical of."""

    def __init__(self, source_counts: Mapping[str, int], target_counts: Mapping[str, int]) -> None:
        self._counts = [_split_unspaced(counts) for counts in (source_counts, target_counts)]
        self._totals = [max(sum(counts.values()), 1) for counts in self._counts]

    def side(self, word: str) -> str | None:
        source, target = (
            counts.get(word, 0) / total
            for counts, total in zip(self._counts, self._totals, strict=True)
        )
        if source > _DOMINANCE * target:
            return _SOURCE
        return _TARGET if target > _DOMINANCE * source else None

    def sides(self, line: str) -> list[str | None]:
        return [self.side(word) for word in _common_words(line)]


def _split_unspaced(counts: Mapping[str, int]) -> Mapping[str, int]:
    if not UNSPACED.search("".join(counts)):
        return counts
    split: collections.Counter[str] = collections.Counter()
    for token, count in counts.items():
        for part in split_tokens(token):
            split[part] += count
    return split


def _common_words(line: str) -> list[str]:
    """The words of a line, without numbers and without those whose capitals may mark a name."""
    return [word for word in split_tokens(line) if LETTERS.fullmatch(word) and word == word.lower()]


def _is_copy(source: str, hypothesis: str, languages: _Languages) -> bool:
    """Whether most of the source's words that need translating are still there."""
    kept = set(split_tokens(hypothesis.lower()))
    words = _common_words(source)
    words = [word for word in words if languages.side(word) == _SOURCE] or words
    return 2 * sum(word in kept for word in words) > len(words)


def _has_loop(line: str) -> bool:
    """Whether a word, a phrase or a piece of a word comes several times in a row."""
    tokens = split_tokens(line.lower())
    for period in range(1, min(len(tokens) // _LOOP_REPEATS, _LOOP_PERIOD) + 1):
        run = 0
        for earlier, token in zip(tokens, tokens[period:], strict=False):
            run = run + 1 if token == earlier else 0
            if run + period >= max(_LOOP_REPEATS * period, _LOOP_TOKENS):
                return True
    return _STUTTER.search(line) is not None
