"""How much of a text a dictionary covers, and the refusal of one that cannot be of use."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence

from bdnmt_jax.data.survey import spread, survey
from bdnmt_jax.data.task import Dictionary, Task, merge
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.segmentation import Segmentation
from bdnmt_jax.lexicon.word_by_word import matches
from bdnmt_jax.text.words import LETTERS, TOKEN, split_tokens

logger = logging.getLogger(__name__)

Texts = Mapping[str, Sequence[str]]  # Raw lines by language.

MIN_COVERAGE = 0.02
LOW_COVERAGE = 0.25
UNCOVERED_WORDS = 30
_READ_LINES, _CHECKED_LINES = 100_000, 3_000  # A sorted corpus starts with odd lines.
_CHECKED_PAIRS = 5_000
# A dictionary is reversed if this many of its words are in the wrong text, and this many times
# more than in the right one.
_MIN_MISPLACED, _MISPLACED_RATIO = 10, 2


class UselessDictionary(UserError):
    """It can be read, but does not fit the text."""


@dataclasses.dataclass(frozen=True)
class Coverage:
    """Shares, from 0 to 1, of a text's words: its tokens that are alphabetic or are headwords."""

    source: str
    target: str
    headwords: int
    examples: list[str]  # A few of them.
    words: int
    thesis: float  # Those that are headwords, as in Tikhonov's (2023) algorithm A.1.
    without_identity: float  # Those that have a translation other than themselves.
    with_phrases: float  # These, and those inside a translated phrase.
    uncovered: dict[str, int]  # The most frequent words without an entry, and their counts.

    def warnings(self) -> list[str]:
        if self.with_phrases >= LOW_COVERAGE:
            return []
        return [f"{self._share()}. Expect poor translations. {self._remedy()}"]

    def fault(self) -> str:
        """Why the dictionary is of no use. Empty if it is of some."""
        if self.with_phrases >= MIN_COVERAGE:
            return ""
        identical = self.thesis - self.without_identity
        copies = f" For {identical:.0%} it only gives the word itself." * (
            identical >= MIN_COVERAGE
        )
        return (
            f"{self._share()}, and at least {MIN_COVERAGE:.0%} is needed.{copies} It has "
            f"{self.headwords:,} {self.source} headwords, such as {', '.join(self.examples)}. "
            f"Check that they have the text's language, script and spelling. {self._remedy()}"
        )

    def _share(self) -> str:
        return f"The dictionary translates {self.with_phrases:.1%} of the {self.source} text"

    def _remedy(self) -> str:
        return f"Add the text's frequent words, such as {', '.join(list(self.uncovered)[:5])}."


def checked_lexicons(
    task: Task, corpora: Mapping[str, Iterable[str]], names: Sequence[str] = ()
) -> tuple[Lexicon, Lexicon]:
    """`Task.lexicons` for the two languages of `corpora`. Refuses a reversed or useless one."""
    source, target = corpora
    dictionaries = task.dictionaries(source, target, names)
    lexicons = merge(dictionaries, source), merge(dictionaries, target)
    if dictionaries:
        texts = {
            language: spread([*itertools.islice(filter(None, lines), _READ_LINES)], _CHECKED_LINES)
            for language, lines in corpora.items()
        }
        coverages = measure(lexicons, texts)
        check_dictionaries(dictionaries, coverages, texts)
        for coverage in coverages:
            for warning in coverage.warnings():
                logger.warning(warning)
    return lexicons


def check_dictionaries(
    dictionaries: Sequence[Dictionary], coverages: Sequence[Coverage], texts: Texts
) -> None:
    """A reversed file is named first, since it would explain a low coverage."""
    vocabularies = {
        language: set(split_tokens("\n".join(spread(lines, _CHECKED_LINES)).lower()))
        for language, lines in texts.items()
    }
    for dictionary in dictionaries:
        _check_direction(dictionary, [vocabularies[code] for code in dictionary.languages])
    for coverage in coverages:
        if fault := coverage.fault():
            paths = " and ".join(str(each.path) for each in dictionaries)
            raise UselessDictionary(f"{paths}: {fault}")


def _check_direction(dictionary: Dictionary, vocabularies: Sequence[set[str]]) -> None:
    """Refuses a file whose columns fit the two texts far better the other way round."""
    source, target = dictionary.languages
    placed, misplaced = 0, 0
    example = ""
    pairs = spread(dictionary.pairs, _CHECKED_PAIRS)
    for side, column in enumerate(zip(*pairs, strict=True)):
        for entry in dict.fromkeys(column):
            tokens = split_tokens(entry.lower())
            own, other = (vocabularies[text].issuperset(tokens) for text in (side, 1 - side))
            placed += own and not other
            if other and not own:
                misplaced += 1
                example = example or f"{entry!r} is listed as {dictionary.languages[side]}"
    if misplaced >= max(_MIN_MISPLACED, _MISPLACED_RATIO * placed):
        name = dictionary.path.name.replace(f".{source}-{target}", f".{target}-{source}")
        raise UselessDictionary(
            f"{dictionary.path} seems reversed: {misplaced:,} of the entries checked are only in "
            f"the other language's text, and {placed:,} only in their own ({example}). Rename "
            f"it to {name}, unless it is the text files that have each other's names."
        )


def measure(lexicons: tuple[Lexicon, Lexicon], texts: Texts) -> list[Coverage]:
    """The coverage of each of the two texts that has any words."""
    source, target = texts
    segmentation = Segmentation.fit(lexicons, (texts[source], texts[target]))
    forward, backward = segmentation.split_lexicons(lexicons)
    both = (
        _measure(forward, [*map(segmentation.source.split, texts[source])], source, target),
        _measure(backward, [*map(segmentation.target.split, texts[target])], target, source),
    )
    return [coverage for coverage in both if coverage.words]


def _measure(lexicon: Lexicon, lines: Sequence[str], source: str, target: str) -> Coverage:
    def translates(headword: str) -> bool:
        return any(each.lower() != headword for each in lexicon.entries.get(headword, ()))

    tokens = survey(lines)[0]
    words = collections.Counter(
        {t: count for t, count in tokens.items() if t in lexicon.entries or LETTERS.fullmatch(t)}
    )
    # Phrases that the text cannot hold would only slow the search for the others.
    phrases = Lexicon(
        {
            headword: row
            for headword, row in lexicon.entries.items()
            if not headword.isalnum()
            and len(parts := TOKEN.findall(headword)) > 1
            and all(part in tokens for part in parts)
            and translates(headword)
        }
    )
    alone = words.copy()  # What is left outside the phrases.
    for line, spans in zip(lines, matches(phrases, lines), strict=True) if phrases else ():
        alone.subtract(t for start, end in spans for t in TOKEN.findall(line[start:end].lower()))
    alone = +alone
    total = words.total()
    untranslated = sum(count for word, count in alone.items() if not translates(word))
    uncovered = collections.Counter({w: n for w, n in alone.items() if w not in lexicon.entries})
    return Coverage(
        source=source,
        target=target,
        headwords=len(lexicon),
        examples=spread(list(lexicon.entries), 5),
        words=total,
        thesis=sum(n for word, n in words.items() if word in lexicon.entries) / max(total, 1),
        without_identity=sum(n for word, n in words.items() if translates(word)) / max(total, 1),
        with_phrases=(total - untranslated) / max(total, 1),
        uncovered=dict(uncovered.most_common(UNCOVERED_WORDS)),
    )
