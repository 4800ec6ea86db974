"""A small grammar that writes the same sentence in English and in French."""

import functools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import regex

from bdnmt_jax.data import sample_words as words

Item = TypeVar("Item")
Row = tuple[str, ...]

_VOWELS = "aeiouéèâœh"  # Every h in the vocabulary is silent.
_ELISION = regex.compile(rf"\b(?|([ldn])e|(l)a) (?=[{_VOWELS}])", regex.IGNORECASE)
_CONTRACTIONS = {
    " de le ": " du ",
    " de les ": " des ",
    " à le ": " au ",
    " à les ": " aux ",
    " de des ": " de ",
    " de de ": " de ",
}


class Phrase(NamedTuple):
    """Words in both languages, with the features that other French words agree with."""

    english: str
    french: str
    feminine: bool = False
    plural: bool = False


@functools.cache
def rows(table: str) -> list[Row]:
    """Parses a table of sample_words.py."""
    return [tuple(cell.replace("_", " ") for cell in row.split()) for row in table.split(",")]


def word_forms() -> Iterator[list[Phrase]]:
    """For each content word, all its forms, the citation form first."""
    both = (False, True)
    for table in words.NOUNS.values():
        yield from ([_noun(row, plural) for plural in both] for row in rows(table))
    for table in words.ADJECTIVES.values():
        for row in rows(table):
            yield [_adjective(row, feminine, plural) for plural in both for feminine in both]
    for table in words.VERBS.values():
        yield from ([_verb(row, plural) for plural in both] for row in rows(table))
    for row in (words.TALK, words.GIVE):
        yield [_verb(row, plural) for plural in both]
    for table in (words.ADVERBS, words.PREPOSITIONS, words.TIMES):
        yield from ([Phrase(english, french)] for english, french in rows(table))


class Grammar:
    """Draws sentences from a seeded generator."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._towns = [
            "".join(self._random.choice(syllables) for syllables in rows(words.NAME_SYLLABLES))
            for _ in range(400)
        ]

    def sentence(self) -> tuple[str, str]:
        """An English sentence and its French translation."""
        kind = self._pick(("person", "animal"))
        if self._chance(0.12):
            parts = self._description()
        else:
            subject = self._noun_phrase(kind)
            if self._chance(0.08):
                subject = _join(subject, Phrase("and", "et"), self._noun_phrase(kind))
                subject = subject._replace(plural=True)
            parts = [subject, *self._predicate(kind, subject.plural), *self._circumstances()]
        english, french, *_ = _join(*parts)
        english = regex.sub(r"\ba (?=[aeiou])", "an ", english)
        french = _contract(french)
        return f"{english[0].upper()}{english[1:]}.", f"{french[0].upper()}{french[1:]}."

    def _description(self) -> list[Phrase]:
        kind = self._pick(list(words.NOUNS))
        subject = self._noun_phrase(kind, determiner="the", modified=False)
        owner = self._noun_phrase("person", determiner=self._pick(("the", "my")))
        verb = Phrase("are", "sont") if subject.plural else Phrase("is", "est")
        row = self._pick(rows(words.ADJECTIVES[kind]))
        quality = _adjective(row, subject.feminine, subject.plural)
        if kind == "person":
            return [subject, Phrase("from", "de"), self._town(), verb, quality]
        return [subject, Phrase("of", "de"), owner, verb, quality]

    def _predicate(self, kind: str, plural: bool) -> list[Phrase]:
        if kind == "person" and self._chance(0.15):
            if self._chance(0.5):
                verb = _verb(words.TALK, plural)
                return [verb, Phrase("to", "à"), self._noun_phrase("person")]
            gift = self._noun_phrase(self._pick(("thing", "food", "clothing")))
            verb = _verb(words.GIVE, plural)
            return [verb, gift, Phrase("to", "à"), self._noun_phrase("person")]
        row = self._pick(rows(words.VERBS[kind]))
        verb, determiner = _verb(row, plural), None
        if self._chance(0.12):
            english = f"{'do' if plural else 'does'} not {_verb(row, True).english}"
            verb, determiner = Phrase(english, f"ne {verb.french} pas"), "the"
        elif self._chance(0.15):
            english, french = self._pick(rows(words.ADVERBS))
            verb = Phrase(f"{english} {verb.english}", f"{verb.french} {french}")
        if len(row) > 2:
            return [verb, self._noun_phrase(self._pick(row[2].split("/")), determiner)]
        if self._chance(0.3):
            return [verb, Phrase("with", "avec"), self._noun_phrase(kind)]
        return [verb]

    def _circumstances(self) -> Iterator[Phrase]:
        if self._chance(0.45):
            english, french = self._pick(rows(words.PREPOSITIONS))
            yield _join(Phrase(english, french), self._noun_phrase("place"))
        elif self._chance(0.3):
            yield _join(Phrase("in", "à"), self._town())
        if self._chance(0.12):
            english, french = self._pick(rows(words.TIMES))
            yield Phrase(english, french)

    def _noun_phrase(
        self, kind: str, determiner: str | None = None, modified: bool = True
    ) -> Phrase:
        noun = _noun(self._pick(rows(words.NOUNS[kind])), plural=self._chance(0.3))
        english, french, feminine, plural = noun
        if modified and self._chance(0.4):
            adjective = _adjective(self._pick(rows(words.ADJECTIVES[kind])), feminine, plural)
            english = f"{adjective.english} {english}"
            if adjective.english in words.BEFORE_NOUN:
                french = _precede(adjective.french, french)
            else:
                french = f"{french} {adjective.french}"
        if plural and not determiner and kind != "place" and self._chance(0.2):
            number = self._pick(range(2, 200))
            return Phrase(f"{number} {english}", f"{number} {french}", feminine, plural)
        choices = [row for row in rows(words.DETERMINERS) if determiner in (row[0], None)]
        row = self._pick(choices)
        article = row[4 if plural else 2 + feminine]
        if article == "des" and not french.startswith(noun.french):
            article = "de"  # `des chiens`, but `de petits chiens`.
        return Phrase(f"{row[plural]} {english}", _precede(article, french), feminine, plural)

    def _town(self) -> Phrase:
        name = self._pick(self._towns)
        return Phrase(name, name)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _pick(self, items: Sequence[Item]) -> Item:
        """Follows Zipf's law, flattened a little so that a small corpus shows most words."""
        return self._random.choices(items, [1 / (rank + 2) for rank in range(len(items))])[0]


def _join(*parts: Phrase) -> Phrase:
    return Phrase(" ".join(part.english for part in parts), " ".join(part.french for part in parts))


def _form(cell: str, index: int, ending: str) -> str:
    """A form that the cell lists after a slash, or else its first with the regular ending."""
    forms = cell.split("/")
    return forms[index] if index < len(forms) else forms[0] + ending


def _noun(row: Row, plural: bool) -> Phrase:
    return Phrase(_form(row[0], plural, "s"), _form(row[1], plural, "s"), row[2] == "f", plural)


def _adjective(row: Row, feminine: bool, plural: bool) -> Phrase:
    if feminine:
        return Phrase(row[0], _form(row[1], 1, "e") + "s" * plural)
    return Phrase(row[0], _form(row[1], 2 * plural, "s"))


def _verb(row: Row, plural: bool) -> Phrase:
    return Phrase(_form(row[0], not plural, "s"), _form(row[1], plural, "nt"))


def _precede(word: str, rest: str) -> str:
    return f"{words.BEFORE_VOWEL.get(word, word) if rest[0] in _VOWELS else word} {rest}"


def _contract(french: str) -> str:
    """Elides before contracting, since `de le ami` is `de l'ami` and not `du ami`."""
    french = _ELISION.sub(r"\1'", french)
    for apart, together in _CONTRACTIONS.items():
        french = french.replace(apart, together)
    return _ELISION.sub(r"\1'", french)
