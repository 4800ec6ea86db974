"""Each kind of collapse is reported, and good translations are not."""

import collections

import pytest

from bdnmt_jax.evaluation.collapse import CollapseRates, collapse_rates, foreign_share
from bdnmt_jax.text.words import TOKEN

SOURCES = ["The dog sleeps.", "A cat eats the cake.", "My friend sings.", "The taxi is red."]
REFERENCES = ["Le chien dort.", "Un chat mange le gâteau.", "Mon ami chante.", "Le taxi est rouge."]


def count(lines):
    return collections.Counter(TOKEN.findall(" ".join(lines).lower()))


COUNTS = count([*SOURCES, "Anna Leeds 1920"]), count(REFERENCES)


@pytest.mark.parametrize(
    ("hypotheses", "expected", "warning"),
    [
        (SOURCES, CollapseRates(1, 1, 0, 0), "100% of the translations copy their source"),
        (SOURCES[1:] + SOURCES[:1], CollapseRates(0, 1, 0, 0), "in the source language"),
        ([REFERENCES[0]] * 4, CollapseRates(0, 0, 1, 0), "the same for different sources"),
        (["", " ", "", ""], CollapseRates(0, 0, 0, 1), "are empty"),
        (["Le dog sleeps.", *REFERENCES[1:]], CollapseRates(0.25, 0.25, 0, 0), "25%"),
    ],
)
def test_each_collapse_is_reported(hypotheses, expected, warning):
    rates = collapse_rates(SOURCES, hypotheses, *COUNTS)
    assert rates == expected
    assert warning in rates.warnings()[0]


@pytest.mark.parametrize(
    "loop", ["le le le le", "Un chat et un chat et un chat et", "chachachacha"]
)
def test_loops_count_as_repeated(loop):
    assert collapse_rates(SOURCES[:1], [loop], *COUNTS).repeated == 1


@pytest.mark.parametrize(
    ("sources", "hypotheses"),
    [
        (SOURCES, REFERENCES),
        (["Anna, Leeds, 1920."], ["Anna, Leeds, 1920."]),
        (["Anna Leeds is 1920."], ["Anna Leeds est 1920."]),
        (["No no no no!"], ["Non non non non !"]),
        (["Wait, 1000000 dogs"], ["Attends... 1000000 chiens"]),
        (SOURCES[:1] * 9, REFERENCES[:1] * 9),
        ([""], [""]),
        ([], []),
    ],
)
def test_good_translations_raise_nothing(sources, hypotheses):
    rates = collapse_rates(sources, hypotheses, *COUNTS)
    assert rates == CollapseRates(0, 0, 0, 0)
    assert rates.warnings() == []


def test_text_without_spaces():
    counts = count(["我的猫在睡觉。", "他喜欢吃鱼。"]), count(SOURCES)
    assert collapse_rates(["他的猫吃鱼。"], ["他的猫在吃鱼。"], *counts) == CollapseRates(
        1, 1, 0, 0
    )


def test_foreign_share_counts_only_words_of_one_language():
    assert foreign_share(SOURCES, *COUNTS) == 1
    assert foreign_share(REFERENCES, *COUNTS) == 0
    assert foreign_share(["le dog, taxi Anna 1920", "chien dort"], *COUNTS) == 0.25
    assert foreign_share([""], *COUNTS) == 0
