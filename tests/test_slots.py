import collections
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.slots import Bypass, RareWords
from bdnmt_jax.text.words import SLOTS, copy_case

A, B, C = SLOTS[:3]
SOURCE = dict.fromkeys(["the", "cat", "sees", "a", "in", "and", ".", ",", "-", "'", "ice"], 100)
TARGET = dict.fromkeys(["le", "chat", "chien"], 100)
DICTIONARY = {"hound": "chien", "okapis": "okapis", "giraffes": "girafes", "newt": "triton"}


def lookup(word):
    return copy_case(word, DICTIONARY.get(word.lower(), word))


bypass = Bypass(SOURCE, TARGET, lookup, anchored=True)


@pytest.mark.parametrize(
    ("sentence", "text", "fillers"),
    [
        ("The cat sees a cat.", "The cat sees a cat.", []),
        ("the cat’a cat", "the cat'a cat", []),
        ("the 北京 cat", f"the {A} cat", ["北京"]),
        ("The cat sees a hound.", "The cat sees a chien.", []),
        ("The cat sees a newt in Xanthi.", f"The cat sees a {A} in {B}.", ["triton", "Xanthi"]),
        ("in J.P. Morgan.", f"in {A}.", ["J.P. Morgan"]),
        ("a Boston Terrier, 1,250.5", f"a {A}, {B}", ["Boston Terrier", "1,250.5"]),
        ("in https://a.example/the-cat.", f"in {A}.", ["https://a.example/the-cat"]),
        (f"the {C} and 🐈", f"the {A} and {B}", [C, "🐈"]),
    ],
)
def test_what_goes_into_slots(sentence, text, fillers):
    hidden = bypass.hide(sentence)
    assert (hidden.text, hidden.fillers) == (text, fillers)


def test_without_a_dictionary_only_names_and_numbers_do():
    hidden = Bypass(SOURCE, TARGET, None, anchored=False).hide("a newt किताब in Xanthi and 42")
    assert hidden.fillers == ["Xanthi", "42"]


def test_the_longest_glossary_term_wins():
    glossary = Lexicon.from_pairs([("ice", "glace"), ("Ice Cream", "sorbet"), ("cat", "Félix")])
    hidden = bypass.hide("The cat sees ice cream and ice.", glossary)
    assert hidden.fillers == ["Félix", "sorbet", "glace"]


def test_a_capital_belongs_to_the_start_of_the_sentence():
    hidden = bypass.hide("Giraffes in Xanthi.")
    assert hidden.fill(f"{A} à {B}.") == "Girafes à Xanthi."
    assert hidden.fill(f"À {B}, des {A}.") == "À Xanthi, des girafes."


@given(st.integers(0, 20), st.text(st.sampled_from([*SLOTS, " ", "z", "."])))
def test_each_filler_appears_once_whatever_the_model_writes(count, output):
    names = [f"Q{index:02}" for index in range(count)]
    filled = bypass.hide(" and ".join(names)).fill(output)
    assert [filled.count(name) for name in names] == [1] * count
    assert not set(filled) & set(SLOTS)


def test_training_hides_rare_words_that_both_sides_share():
    rng, hidden = random.Random(0), collections.Counter()
    pair = "the newt in Xanthi", "le triton à Xanthi"
    for _ in range(1000):
        source, target = RareWords(SOURCE, rng).hide(pair)
        assert (source.split()[:3], target.split()[:3]) == (
            pair[0].split()[:3],
            pair[1].split()[:3],
        )
        assert source.split()[3] == target.split()[3]
        hidden[source.split()[3]] += 1
    assert set(hidden) == {"Xanthi", *SLOTS}
    assert hidden["Xanthi"] == pytest.approx(500, abs=50)


def test_words_are_hidden_independently_at_half_a_slot_each():
    rare_words = RareWords({"a": 1, "b": 2, "c": 5}, random.Random(0))
    lines = [rare_words.hide(["a b'c"])[0] for _ in range(8000)]
    hidden = np.array([[word not in line for word in "abc"] for line in lines])
    np.testing.assert_allclose(hidden.mean(axis=0), [0.5, 0.25, 0.1], atol=0.02)
    np.testing.assert_allclose(np.corrcoef(hidden.T), np.eye(3), atol=0.04)
