import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import FIRST_BYTE, UNKNOWN, Tokenizer, is_slot, word_starts
from bdnmt_jax.text.words import SLOTS, TOKEN

SPELLINGS = [
    "తెలుగు\u200cలో",
    "می\u200cخواهم",
    "ශ්\u200dරී",
    "น้ำ",
    "ŉ x² ﬁ ½",
    "Vie\u0323\u0302t",
    "  two  spaces\tand a tab ",
    "a\u2581b \u2581",
    "<unk> </s> <mask>",
]
visible = st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"])


@pytest.mark.parametrize("text", SPELLINGS)
def test_no_spelling_is_lost(tokenizer, text):
    ids = tokenizer.encode([text])
    assert tokenizer.decode(ids) == [unicodedata.normalize("NFC", text)]
    assert UNKNOWN not in ids.values


@given(st.lists(st.text(visible)))
def test_any_text_survives(tokenizer, lines):
    expected = [unicodedata.normalize("NFC", line) for line in lines]
    assert tokenizer.decode(tokenizer.encode(lines)) == expected


def test_bytes_cannot_break_a_line(tokenizer):
    ids = [FIRST_BYTE + byte for byte in "a\nb\rc\u2028d".encode()]
    assert tokenizer.decode(Ragged.from_lists([ids])) == ["a b c d"]


def test_vocabulary_shrinks_to_fit_a_small_corpus():
    assert Tokenizer.train([["a small corpus"], ["un petit corpus"]], 32_000, "bpe").size < 500


def test_a_size_below_the_alphabet_names_the_minimum():
    with pytest.raises(UserError, match="need 272"):
        Tokenizer.train([["abc"]], 100, "bpe")


def test_a_small_corpus_weighs_as_much_as_a_large_one():
    tokenizer = Tokenizer.train([["abcd abcd efgh"] * 100, ["wxyz wxyz wxyz"]], 286, "bpe")
    assert len(tokenizer.encode(["wxyz"]).values) < len(tokenizer.encode(["efgh"]).values)


def test_word_starts_find_the_words_of_the_text(tokenizer):
    text = f"L'oiseau (zyxwv) voit Ωμέγα, {SLOTS[2]} et l'{SLOTS[3]}."
    ids = tokenizer.encode([text]).values
    starts = np.flatnonzero(word_starts(tokenizer.kinds[ids]))
    words = tokenizer.decode(Ragged(ids, np.append(starts, len(ids))))
    assert [word.strip() for word in words] == TOKEN.findall(text)
    assert is_slot(ids).sum() == 2
