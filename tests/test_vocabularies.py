"""Trimmed vocabularies against the tokenizers that they came from."""

import json
import unicodedata

import numpy as np
import pytest
import tiny_pretrained
from hypothesis import given
from hypothesis import strategies as st

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.subwords import FIRST_PIECE, UNKNOWN, is_slot
from bdnmt_jax.text.vocabularies import open_vocabulary
from bdnmt_jax.text.words import SLOTS


@pytest.fixture(scope="module")
def corpora(sample):
    return {code: list(read_lines(sample / f"mono.{code}"))[:300] for code in ("en", "fr")}


@pytest.fixture(scope="module", params=["unigram", "bpe", "xlm"])
def vocabulary(request, corpora, tmp_path_factory):
    path = tmp_path_factory.mktemp("vocabulary") / "given"
    if request.param == "xlm":
        pytest.importorskip("sacremoses")
        tiny_pretrained.write_xlm(path, corpora.values())
    else:
        tiny_pretrained.write_sentencepiece(path, corpora["en"] + corpora["fr"], request.param)
    return open_vocabulary(str(path))


@pytest.fixture(scope="module")
def trimmed(vocabulary, corpora):
    return vocabulary.trimmed(corpora, 0)


def test_trimming_leaves_the_text_split_as_it_was(vocabulary, corpora):
    lines = corpora["en"][:10]
    tokenizer = vocabulary.trimmed({"en": lines}, 0)
    assert tokenizer.size < FIRST_PIECE + len(vocabulary.ids)
    ids = tokenizer.for_language("en").encode(lines)
    own = [sentence[1:-1] for sentence in vocabulary.encode(lines, "en").to_lists()]
    assert ids.with_values(vocabulary.rows(tokenizer)[ids.values]).to_lists() == own


def test_a_size_is_met_and_no_character_is_left_to_bytes(vocabulary, trimmed, corpora):
    size = trimmed.size - 60
    tokenizer = vocabulary.trimmed(corpora | {"el": ["Ωμέγα"]}, size)
    assert tokenizer.size == size
    for code, lines in (corpora | {"el": ["Ωμέγα"]}).items():
        ids = tokenizer.for_language(code).encode(lines)
        assert ids.values.min() >= FIRST_PIECE
        assert tokenizer.for_language(code).decode(ids) == lines


def test_a_size_below_the_alphabet_names_the_minimum(vocabulary, corpora):
    with pytest.raises(UserError, match=r"need \d+"):
        vocabulary.trimmed(corpora, 100)


def test_slots_and_unseen_characters_survive(trimmed):
    tokenizer, text = trimmed.for_language("fr"), f"L'oiseau ({SLOTS[1]}) voit 猫 et Ωμέγα."
    ids = tokenizer.encode([text])
    assert tokenizer.decode(ids) == [text]
    assert is_slot(ids.values).sum() == 1


def test_anchoring_replaces_whole_words(trimmed):
    tokenizer = trimmed.for_language("fr")
    table = LookupTable.build(Lexicon.from_pairs([("eau", "water"), ("le chat", "it")]), tokenizer)
    anchored = table.anchor(tokenizer.encode(["Le chat voit l'eau (eau), un bateau, des eaux."]))
    assert tokenizer.decode(anchored) == ["It voit l'water (water), un bateau, des eaux."]


@pytest.mark.parametrize("vocabulary", ["unigram", "bpe"], indirect=True)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"]))))
def test_sentencepiece_loses_no_spelling(trimmed, lines):
    ids = trimmed.encode(lines)
    assert trimmed.decode(ids) == [unicodedata.normalize("NFC", line) for line in lines]
    assert UNKNOWN not in ids.values


@pytest.mark.parametrize("vocabulary", ["unigram"], indirect=True)
def test_a_new_character_takes_the_row_of_its_normal_form(vocabulary):
    tokenizer = vocabulary.trimmed({"zh": ["．猫"]}, 0)
    rows = vocabulary.rows(tokenizer)[tokenizer.encode(["．猫"], after_space=False).values]
    assert rows.tolist() == [vocabulary.ids["."], -1]


@pytest.mark.parametrize("lowercase", [False, True])
def test_xlm_splits_as_transformers_does(lowercase, corpora, tmp_path):
    transformers = pytest.importorskip("transformers")
    folder = tiny_pretrained.write_xlm(tmp_path, corpora.values(), lowercase)
    theirs, ours = transformers.XLMTokenizer.from_pretrained(folder), open_vocabulary(str(folder))
    for code, lines in corpora.items():
        lines = [*lines[:50], "“L'été” de M. Dupont's… 3,5 km—a@@b，so\u200bon", ""]
        # The public `tokenize` drops the language.
        expected = [theirs.convert_tokens_to_ids(theirs._tokenize(x, lang=code)) for x in lines]
        assert ours.encode(lines, code).to_lists() == [[1, *ids, 1] for ids in expected]


def test_tokenizer_json_is_read_as_the_sentencepiece_model_is(corpora, tmp_path):
    transformers = pytest.importorskip("transformers")
    folder = tiny_pretrained.write_xlm_r(tmp_path / "old", corpora.values())
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    theirs.save_pretrained(tmp_path / "new")
    lines = [*corpora["fr"][:50], "ﬁn 猫"]
    read = [open_vocabulary(str(path)) for path in (folder, tmp_path / "new" / "tokenizer.json")]
    assert read[0].markers == read[1].markers
    assert read[0].markers[-1] == theirs.mask_token_id
    for vocabulary in read:
        assert vocabulary.encode(lines, "fr").to_lists() == theirs(lines).input_ids


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("given.model", b""),
        ("given.model", np.random.default_rng(0).bytes(200)),
        ("tokenizer.json", b"[1"),
        ("tokenizer.json", json.dumps({"model": {"vocab": {"a": 0}}}).encode()),
    ],
    ids=["empty", "noise", "cut", "other"],
)
def test_a_damaged_file_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        open_vocabulary(str(tmp_path / name))
