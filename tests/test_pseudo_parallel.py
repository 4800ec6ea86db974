import collections

import pytest

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.pseudo_parallel import PseudoParallel
from bdnmt_jax.data.task import Task
from bdnmt_jax.lexicon.lexicon import Lexicon

LEXICON = Lexicon.from_pairs([("dog", "chien"), ("dog", "cabot"), ("ice cream", "glace")])


@pytest.fixture
def read(tmp_path):
    def read(lines, name="pseudo", languages=(0, 1), sampled=False):
        (tmp_path / "mono.en").write_text("".join(f"{line}\n" for line in lines))
        (tmp_path / "train.en").write_text("a dog\n")
        (tmp_path / "train.fr").write_text("un toutou\n")
        corpus, task = Corpus(name, languages), Task.open(tmp_path, ("en", "fr"))
        assets = Assets(tmp_path, task.languages)
        return list(PseudoParallel(LEXICON, sampled).read(corpus, task, assets))

    return read


def test_each_sentence_needs_a_tenth_of_its_words_covered(read):
    lines = ["Dog" + 9 * " x", "Dog" + 10 * " x", "dog" + 20 * " 7 ,", "", "12", "ice cream!"]
    expected = ["Chien" + 9 * " x", lines[1], "chien" + 20 * " 7 ,", "", "12", "glace!"]
    assert read(lines) == list(zip(lines, expected, strict=True))


def test_mlm_and_tlm_get_the_same_uniform_draws(read):
    pairs = read(["dog dog"] * 400, sampled=True)
    assert read(["dog dog"] * 400, languages=(1,), sampled=True) == [pair[1:] for pair in pairs]
    counts = collections.Counter(target for _, target in pairs)
    assert len(counts) == 4
    assert min(counts.values()) > 70


def test_joined_corpora_keep_true_pairs_as_they_are(read):
    assert read(["my dog"], "train+pseudo") == [("a dog", "un toutou"), ("my dog", "my chien")]
    assert read(["my dog"], "train+mono", (0,)) == [("a dog",), ("my dog",)]
