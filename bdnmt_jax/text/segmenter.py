"""Puts spaces between the words of a script that has none, and takes them out again.

Text is split where it enters the system and joined where it leaves. Everything in between sees
a language with spaces.
"""

import collections
import dataclasses
import functools
import itertools
import math
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Self

import regex

from bdnmt_jax.text.words import CLUSTER, UNSPACED

# The token for a real space between two unspaced letters, such as ends a Thai clause. Unicode
# keeps this code point for a program's own use.
GAP = "\ufdd0"

_LETTER = UNSPACED.pattern
_AFTER_LETTER = rf"(?<={_LETTER}[\p{{M}}\u200c\u200d]{{0,4}})"
_OTHER_LETTER = rf"(?:(?!{_LETTER})[\p{{L}}\p{{N}}])"
# The punctuation of these scripts: the wide marks, such as `。`, and those such as `។`.
_MARK = r"(?:(?=\p{P})[\p{ea=W}\p{ea=F}\p{ea=H}\p{Thai}\p{Khmer}\p{Myanmar}])"
_RUN = regex.compile(f"(?:{CLUSTER.pattern})+")
_LONG_RUN = regex.compile(f"(?>{CLUSTER.pattern}){{6,}}")
_INNER_SPACE = regex.compile(rf"{_AFTER_LETTER}\s+(?={_LETTER})")
# Where such a script meets its punctuation, a number or a foreign word. Each corpus has its habit.
_SEAM = regex.compile(
    rf"(?<={_MARK}) *(?=\S)|(?<=\S) *(?={_MARK})"
    rf"|{_AFTER_LETTER} *(?={_OTHER_LETTER})|(?<={_OTHER_LETTER}) *(?={_LETTER})"
)
_WORD_BREAK = "\u200b"  # The zero-width space, with which some writers mark the ends of words.

MIN_UNSPACED_SHARE = 0.15  # Of a corpus's characters, in runs too long to be words.
FIT_LINES = 10_000
FIT_ROUNDS = 4
UNSEEN_COUNT = 0.5  # For a word of the dictionary that the corpus lacks.
UNKNOWN_COST = 20.0  # Of a cluster that is no word.
# Two neighbours that the dictionary lacks become a word if they are this frequent, and this
# closely bound by normalised pointwise mutual information.
MIN_PAIR_COUNT = 5
MIN_COHESION = 0.5


@dataclasses.dataclass(frozen=True)
class Segmenter:
    """One language's words and habits of spacing. Without words, it is false and splits nothing."""

    costs: Mapping[str, float] = dataclasses.field(default_factory=dict)  # -log P(word).
    spaced_seams: Sequence[str] = ()  # The kinds of seam where the corpus mostly has a space.

    @classmethod
    def fit(cls, lines: Sequence[str], headwords: Iterable[str] = ()) -> Self:
        """Weighs the dictionary's words by the corpus, and learns the frequent ones that it lacks.

        A corpus that is written with spaces, or has been split already, needs no segmenter.
        """
        lines = lines[:: len(lines) // FIT_LINES + 1]
        if not _is_unspaced(lines):
            return cls()
        listed = dict.fromkeys(run for word in headwords for run in _RUN.findall(word))
        runs = collections.Counter(_RUN.findall("\n".join(lines)))
        segmenter = cls(dict.fromkeys(listed, 1.0))  # At first, the fewest words win.
        for _ in range(FIT_ROUNDS):
            counts = segmenter._count_words(runs, listed)
            total = counts.total()
            weights = dict.fromkeys(listed, UNSEEN_COUNT) | counts
            segmenter = cls({word: round(math.log(total / n), 2) for word, n in weights.items()})
        return cls(segmenter.costs, _spaced_seams(lines))

    def __bool__(self) -> bool:
        return bool(self.costs)

    def split(self, line: str) -> str:
        """The line with a space on both sides of every unspaced word."""
        if not self:
            return line
        if _RUN.fullmatch(line):  # As most entries of a dictionary are, so this saves time.
            return " ".join(self._words(line))
        line = _INNER_SPACE.sub(f" {GAP} ", " ".join(line.replace(GAP, "").split()))
        line = _RUN.sub(lambda run: " ".join(self._words(run[0])), _SEAM.sub(" ", line))
        return " ".join(line.replace(_WORD_BREAK, " ").split())

    def join(self, line: str) -> str:
        """Undoes `split`. Seams get the spacing that is usual in the corpus."""
        line = " ".join(_INNER_SPACE.sub("", line).replace(f" {GAP}", "").replace(GAP, " ").split())
        if not self:
            return line
        return _SEAM.sub(lambda seam: " " * (_seam_kind(seam) in self.spaced_seams), line)

    def with_terms(self, terms: Iterable[str]) -> Self:
        """A segmenter that also knows these terms, and prefers the new ones to any other split."""
        runs = (run for term in terms for run in _RUN.findall(term)) if self else ()
        new = dict.fromkeys((run for run in runs if run not in self.costs), 0.0)
        return dataclasses.replace(self, costs={**self.costs, **new}) if new else self

    @functools.cached_property
    def _prefixes(self) -> frozenset[str]:
        return frozenset(word[:end] for word in self.costs for end in range(1, len(word)))

    def _words(self, run: str) -> list[str]:
        """The likeliest words that make up a run of unspaced letters (Viterbi search)."""
        clusters, costs, prefixes = CLUSTER.findall(run), self.costs, self._prefixes
        # The least cost of the clusters from each place on, and where its first word ends.
        best, ends = [0.0] * (len(clusters) + 1), list(range(1, len(clusters) + 1))
        for start in reversed(range(len(clusters))):
            word, end = clusters[start], start + 1
            best[start] = costs.get(word, UNKNOWN_COST) + best[end]
            while word in prefixes and end < len(clusters):
                word, end = word + clusters[end], end + 1
                if (cost := costs.get(word, math.inf) + best[end]) <= best[start]:
                    best[start], ends[start] = cost, end
        words, start = [], 0
        while start < len(clusters):
            words.append("".join(clusters[start : ends[start]]))
            start = ends[start]
        return words

    def _count_words(
        self, runs: Mapping[str, int], listed: Container[str]
    ) -> collections.Counter[str]:
        """The words that it finds, and the pairs of them that seem to be one word."""
        words: collections.Counter[str] = collections.Counter()
        pairs: collections.Counter[tuple[str, str]] = collections.Counter()
        for run, count in runs.items():
            found = self._words(run)
            for word in found:
                words[word] += count
            for pair in itertools.pairwise(found):
                pairs[pair] += count
        total, joined = words.total(), collections.Counter[str]()
        for (first, second), count in pairs.items():
            if count >= MIN_PAIR_COUNT and first not in listed and second not in listed:
                information = math.log(count * total / (words[first] * words[second]))
                if information >= MIN_COHESION * math.log(total / count):
                    joined[first + second] += count
        return words + joined


def plain_mark(token: str) -> str | None:
    """The ASCII counterpart of a punctuation mark of an unspaced script, such as `.` for `。`."""
    if not regex.fullmatch(_MARK, token):
        return None
    if (narrow := unicodedata.normalize("NFKC", token)).isascii():
        return narrow
    roles = {"Sentence_Terminal": ".", "Terminal_Punctuation": ",", "Quotation_Mark": '"'}
    return next(
        (mark for role, mark in roles.items() if regex.match(rf"\p{{{role}}}", token)), None
    )


def _is_unspaced(lines: Sequence[str]) -> bool:
    text = "\n".join(lines).replace(_WORD_BREAK, "")
    if not UNSPACED.search(text):
        return False
    return sum(map(len, _LONG_RUN.findall(text))) > MIN_UNSPACED_SHARE * len(text)


def _spaced_seams(lines: Iterable[str]) -> list[str]:
    votes: collections.Counter[str] = collections.Counter()
    for line in lines:
        for seam in _SEAM.finditer(" ".join(line.replace(_WORD_BREAK, "").split())):
            votes[_seam_kind(seam)] += 1 if seam[0] else -1
    return sorted(+votes)


def _seam_kind(seam: regex.Match[str]) -> str:
    """The characters on its two sides, with all those of a class written alike."""
    return _class(seam.string[seam.start() - 1]) + _class(seam.string[seam.end()])


@functools.cache
def _class(character: str) -> str:
    if UNSPACED.match(character):
        return "字"
    return "a" if character.isalpha() else "0" if character.isalnum() else character
