import pytest

from bdnmt_jax.text.sentences import split_sentences


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["It rains.", "Does it?", "It does!"]),
        ("fr", ["J'ai vu M. Dupont hier.", "Il pleuvait."]),
        ("eu", ["2020. urtean etorri zen."]),
        ("deu_Latn", ["Er kam am 3. Mai an."]),
        ("hi", ["यह घर है।", "वह पेड़ है।"]),
        ("zh", ["今天下雨。", "你去吗？"]),
        ("km", ["ភ្លៀងធ្លាក់។", "ខ្ញុំទៅ។"]),
        ("xx", ["One sentence.", "Another one."]),
    ],
)
def test_a_paragraph_splits_into_its_sentences(language, sentences):
    assert split_sentences("\u00a0 ".join(sentences), language) == sentences
