"""Beam search combined with the gloss."""

import numpy as np
import pytest

from bdnmt_jax import Translator
from bdnmt_jax.decoding import combination
from bdnmt_jax.decoding.one_way import Sources
from bdnmt_jax.text.ragged import Ragged

GOOD, SCRAMBLED = "Le chat dort dans le jardin.", "Le dort jardin chat le dans."


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained[0])


def winner(translator, candidates, scores, slots=0, cuts=0):
    arrays = map(np.array, ([[*scores, combination.GLOSS_SCORE]], [8], [slots], [cuts]))
    return combination.rescore(translator.assets.glosser(0), [candidates], *arrays).argmax()


def test_the_language_model_settles_a_near_tie(translator):
    assert winner(translator, [SCRAMBLED, GOOD, SCRAMBLED], [-0.1, -0.15]) == 1


def test_the_gloss_wins_when_the_model_is_unsure_or_could_not_see_all(translator):
    assert winner(translator, [GOOD, GOOD], [-0.1]) == 0
    assert winner(translator, [GOOD, GOOD], [-1.0]) == 1
    assert winner(translator, [GOOD, GOOD], [-0.1], slots=4) == 1
    assert winner(translator, [GOOD, GOOD], [-0.1], cuts=1) == 1


def test_a_sentence_far_beyond_the_training_text_gets_its_gloss(translator):
    line = "The cat sleeps and " + "my friend buys some carrots and " * 6 + "the dog sleeps."
    assert translator.translate([line], "en") == translator.assets.glosser(0).translate([line])


def test_each_part_of_a_long_sentence_is_guided_by_its_own_part_of_the_gloss():
    parts = Ragged.from_lists([[1, 1], [2], [2, 2], [2], [3]])
    glosses = Ragged.from_lists([[5], range(8), []])
    guides = Sources([], parts, np.array([0, 1, 1, 1, 2])).cut_alike(glosses)
    assert guides.to_lists() == [[5], [0, 1], [2, 3, 4, 5], [6, 7], []]


def test_a_translation_does_not_depend_on_its_batch(translator, sample):
    lines = (sample / "valid.en").read_text("utf-8").splitlines()[:40]
    together = translator.translate(lines, "en")
    assert translator.translate(lines[::-3], "en") == together[::-3]
