"""The synthetic sample: a valid task, in correct French, that lookup alone cannot solve."""

import pytest
import regex

from bdnmt_jax.data.sample import write_sample
from bdnmt_jax.data.task import Task
from bdnmt_jax.evaluation.scores import score
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.words import WORD, copy_case


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    return Task.open(folder)


def lines_of(task, name):
    return list(read_lines(task.folder / name))


@pytest.mark.parametrize("language", ["en", "fr"])
def test_sets_have_their_sizes_and_share_no_sentence(task, language):
    sets = [lines_of(task, f"{name}.{language}") for name in ("mono", "train", "valid", "test")]
    assert list(map(len, sets)) == [3000, 1000, 200, 200]
    sentences = set().union(*sets)
    assert len(sentences) == 4400
    assert all(4 <= len(sentence.split()) <= 14 for sentence in sentences)


def test_it_is_the_same_on_every_call(task, tmp_path):
    write_sample(tmp_path, lines=10)
    for name in ("dictionary.en-fr.txt", "train.fr", "valid.en", "test.en"):
        assert (tmp_path / name).read_bytes() == (task.folder / name).read_bytes()
    assert list(read_lines(tmp_path / "mono.en")) == lines_of(task, "mono.en")[:10]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"l'homme", r"(le|la|de|ne|ce|ma) [aeiouéâœh]"),
        (r"du|aux", r"(de|à) les?|de des"),
        (r"cet oiseau|vieil homme", r"(beau|vieux) (homme|ami|oiseau)"),
        (r"petites maisons", r"(le|un|petit|petits|petites) maison"),
        (r"voiture rouge", r"rouges? voitures?|voitures? (noir|blanc|petite)"),
        (r"de petits", r"(?<=ent )des petits"),
        (r"^les chiens jouent", r"^les chiens joue|^le chien jouent"),
    ],
)
def test_french_grammar(task, right, wrong):
    text = "\n".join(lines_of(task, "mono.fr") + lines_of(task, "train.fr")).lower()
    assert regex.search(rf"(?m)\b(?:{right})\b", text)
    ending = "" if wrong.endswith("]") else r"\b"
    assert not regex.search(rf"(?m)\b(?:{wrong}){ending}", text)


def test_the_dictionary_has_gaps_and_ambiguities(task):
    lexicon, _ = task.lexicons("en", "fr")
    assert lexicon.translations("of") == []
    assert set(lexicon.translations("park")) == {"parc", "garer"}

    def look_up(match):
        return copy_case(match[0], (lexicon.translations(match[0]) or [match[0]])[0])

    word_by_word = [WORD.sub(look_up, line) for line in lines_of(task, "test.en")]
    assert 5 < score(word_by_word, lines_of(task, "test.fr"), "fr").bleu < 25
