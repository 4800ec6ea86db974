"""The gloss as a user sees it, on two invented languages whose true translation is known."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from bdnmt_jax.lexicon.fitting import fit_glossers
from bdnmt_jax.lexicon.glossing import Glosser
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.synonyms import expand_synonyms
from bdnmt_jax.lexicon.word_by_word import most_frequent, word_by_word
from bdnmt_jax.text.words import SLOTS

CIPHER = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")
NOUNS = ["dog", "horse", "child", "farmer", "boat", "window", "river", "apple", "stone", "bird"]
ADJECTIVES = ["red", "small", "quiet", "heavy", "young"]
VERBS = ["sees", "pulls", "finds", "follows", "paints"]
PLACES = ["near", "under"]


def sentence(rng):
    """A line and its translation, which has no article and puts adjectives last."""

    def pick(words):
        return rng.choices(words, [1 / (rank + 1) for rank in range(len(words))])[0]

    source, target = [], []
    for link in ([], [pick(VERBS)], [pick(PLACES)])[: rng.choice([2, 3])]:
        noun, adjective = pick(NOUNS), [pick(ADJECTIVES)] * (rng.random() < 0.5)
        source += [*link, "the", *adjective, noun]
        target += [*link, noun, *adjective]
    return " ".join(source).capitalize() + ".", " ".join(target).translate(
        CIPHER
    ).capitalize() + "."


def both_ways(pairs):
    return Lexicon.from_pairs(pairs), Lexicon.from_pairs((b, a) for a, b in pairs)


def fit(lines=600):
    """The dictionary lacks `near` and `the`, and lists a wrong translation first for each noun."""
    rng = random.Random(0)
    pairs = [(noun, VERBS[index % 5].translate(CIPHER)) for index, noun in enumerate(NOUNS)]
    pairs += [(word, word.translate(CIPHER)) for word in [*NOUNS, *ADJECTIVES, *VERBS, "under"]]
    pairs += [("walrus", "морж"), ("ice cream", "мороженое"), ("to be or not to be", "быть")]
    corpora = tuple([sentence(rng)[side] for _ in range(lines)] for side in (0, 1))
    return fit_glossers(both_ways(pairs), corpora, ("en", "xx"))


@pytest.fixture(scope="module")
def glossers():
    return fit()


@pytest.fixture(scope="module")
def held_out():
    rng = random.Random(1)
    return tuple(map(list, zip(*(sentence(rng) for _ in range(100)), strict=True)))


@pytest.mark.parametrize("side", [0, 1])
def test_recovers_senses_order_articles_and_a_missing_word(glossers, held_out, side):
    output = glossers[side].translate(held_out[side])
    assert sum(a == b for a, b in zip(output, held_out[1 - side], strict=True)) >= 85


@pytest.mark.parametrize(
    "item",
    [
        "Okonkwo",
        "Jean-Luc",
        "3.5",
        "1,000",
        "12:30",
        "A-10",
        "a@b.org",
        "https://a.org/b?c=d",
        *SLOTS,
    ],
)
def test_copies_what_it_cannot_translate_once(glossers, item):
    for line in f"The dog sees {item}.", f"{item} sees the red dog", f"the {item} {item} boat":
        assert glossers[0].translate([line])[0].count(item) == line.count(item)


def test_an_elided_article_with_a_capital_is_not_taken_for_shouting():
    pairs = [("l'", "the"), ("eau", "water"), ("coule", "flows"), ("voir", "see")]
    corpora = ["L'eau coule.", "Voir l'eau."] * 20, ["The water flows.", "See the water."] * 20
    glosser, _ = fit_glossers(both_ways(pairs), corpora, ("fr", "en"))
    assert glosser.translate(["L'eau coule."]) == ["The water flows."]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The dog sees the walrus.", "Дог сеес морж."),
        ("The dog sees the walruses.", "Дог сеес морж."),
        ("The dog sees the ice cream.", "Дог сеес мороженое."),
        ("To be or not to be.", "Быть."),
        ("The dog sees the BOAT. The horse sees the dog.", "Дог сеес БОАТ. Хорсе сеес дог."),
        ('"Okonkwo" (Umuofia)!', '"Okonkwo" (Umuofia)!'),
    ],
)
def test_unseen_entries_case_and_spacing(glossers, line, expected):
    assert glossers[0].translate([line]) == [expected]


def test_blank_and_long_lines(glossers):
    numbers = " ".join(map(str, range(1000)))
    assert glossers[0].translate([]) == []
    assert glossers[0].translate(["", " \t"]) == ["", ""]
    assert glossers[0].translate(["", numbers, ""]) == ["", numbers, ""]


def test_a_line_does_not_depend_on_its_batch(glossers, held_out):
    lines = held_out[0][:10]
    assert glossers[0].translate(lines) == [glossers[0].translate([line])[0] for line in lines]


def test_lookup(glossers):
    words = ["Walrus", "walruses", "Walruses", "horse", "zzz", "42", SLOTS[0], ""]
    expected = ["Морж", "морж", "Walruses", "хорсе", "zzz", "42", SLOTS[0], ""]
    assert [glossers[0].lookup(word) for word in words] == expected


def test_anchors_are_backed_by_the_dictionary(glossers):
    anchors = glossers[0].anchors(0.6)
    assert all(anchors.translations(noun)[0] == noun.translate(CIPHER) for noun in NOUNS)
    assert not {"near", "the", "walrus"} & anchors.entries.keys()
    assert all(0.6 <= sum(row.values()) <= 1.001 for row in anchors.entries.values())


def test_save_and_load(glossers, held_out, tmp_path):
    for side, glosser in enumerate(glossers):
        glosser.save(tmp_path / str(side))
        loaded = Glosser.load(tmp_path / str(side))
        lines = [*held_out[side], "Okonkwo's walruses eat ice cream, 3.5 морж."]
        assert loaded.translate(lines) == glosser.translate(lines)
        assert loaded.anchors(0.5) == glosser.anchors(0.5)
        assert loaded.target.counts == glosser.target.counts


def test_fit_does_not_depend_on_string_hashes(tmp_path):
    script = "import sys, test_gloss as t; t.fit(50)[0].save(t.Path(sys.argv[1]))"
    for seed in "12":
        command = [sys.executable, "-c", script, tmp_path / seed]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=True)
    for path in (tmp_path / "1").iterdir():
        assert path.read_bytes() == (tmp_path / "2" / path.name).read_bytes()


@pytest.mark.parametrize("pairs", [[], [("dog", "дог")]])
@pytest.mark.parametrize("corpora", [([], []), ([""], ["Дог."]), (["A dog.", "42"], ["Дог, 42"])])
def test_almost_no_data(pairs, corpora):
    forward, _ = fit_glossers(both_ways(pairs), corpora, ("xx", "yy"))
    assert "Okonkwo 7" in forward.translate(["Okonkwo 7"])[0]
    if pairs:
        assert "дог" in forward.translate(["dog"])[0]


def test_most_frequent_takes_the_first_on_ties():
    lexicon = Lexicon.from_pairs([("a", "x"), ("a", "Y"), ("b", "p"), ("b", "q")])
    assert most_frequent(lexicon, {"x": 1, "y": 2}).entries == {"a": {"Y": 1.0}, "b": {"p": 1.0}}


def test_word_by_word_prefers_long_phrases_and_leaves_the_rest():
    lexicon = Lexicon.from_pairs([("ice", "glace"), ("ice cream", "crème"), ("t-shirt", "maillot")])
    lines = ["Ice cream,  ICE (a t-shirt) 3.5 slice ", ""]
    assert word_by_word(lexicon, lines) == ["Crème,  GLACE (a maillot) 3.5 slice ", ""]


def test_synonyms_lend_their_translations():
    forward, backward = both_ways([("country", "země"), ("country", "stát"), ("land", "země")])
    assert expand_synonyms(forward, backward).entries == {
        "country": {"země": 1.0, "stát": 1.0},
        "land": {"země": 1.0, "stát": 0.1},
    }
    assert expand_synonyms(backward, forward).translations("stát") == ["country", "land"]
