import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.lexicon.trie import NOWHERE, Trie
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import PAD

words = st.sampled_from(["the", "cat", "cats", "ca", "eau", "été", "zq", "qz", "ωμ", "at"])
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)
lexicons = st.lists(st.tuples(phrases, phrases), max_size=12).map(Lexicon.from_pairs)
cased = st.builds(lambda w, c: c(w), words, st.sampled_from([str, str, str.capitalize, str.upper]))
gaps = st.sampled_from([" ", " ", " ", "'", " (", ", ", "-"])
lines = st.lists(st.tuples(cased, gaps), max_size=9).map(
    lambda parts: "".join(word + gap for word, gap in parts).rstrip()
)


def reference(lexicon, line):
    """Substitution on strings, by one regular expression that tries long headwords first."""
    forms = {}
    for headword in sorted(lexicon.entries, key=len, reverse=True):
        best = lexicon.translations(headword)[0]
        forms |= {headword: best, headword.capitalize(): best.capitalize()}
        forms[headword.upper()] = best.upper()
    pattern = rf"(?<!\w)(?:{'|'.join(forms)})(?!\w)"
    return re.sub(pattern, lambda match: forms[match[0]], line) if forms else line


@settings(max_examples=300)
@given(lexicons, st.lists(lines, max_size=4))
def test_numpy_equals_the_string_reference(tokenizer, lexicon, texts):
    anchored = LookupTable.build(lexicon, tokenizer).anchor(tokenizer.encode(texts))
    expected = tokenizer.encode([reference(lexicon, text) for text in texts])
    assert anchored.to_lists() == expected.to_lists()


@settings(max_examples=4)
@given(lexicons.filter(lambda lexicon: len(lexicon) > 5), st.lists(lines, min_size=30, max_size=30))
def test_jit_equals_the_string_reference(tokenizer, lexicon, texts):
    table = LookupTable.build(lexicon, tokenizer)
    anchor = jax.jit(jax.vmap(functools.partial(table.anchor_row, capacity=512, xp=jnp)))
    output = Ragged.from_padded(
        *jax.device_get(anchor(tokenizer.encode(texts).padded(30, 96, PAD)))
    )
    assert tokenizer.decode(output) == [reference(lexicon, text) for text in texts]


def test_a_large_trie_has_its_edges_and_no_others():
    rng = np.random.default_rng(0)
    keys, probes = rng.integers(4, 60, (2, 50_000, 3))
    trie, ends = Trie.build(Ragged.from_padded(keys, np.full(len(keys), 3)), 60)
    nodes = trie.follow(trie.follow(probes[:, 0], probes[:, 1]), probes[:, 2])
    expected = dict(zip(map(tuple, keys), ends, strict=True))
    assert len(set(ends)) == len(expected)
    assert nodes.tolist() == [expected.get(tuple(probe), NOWHERE) for probe in probes]


def test_translations_are_drawn_by_weight(tokenizer):
    table = LookupTable.build(Lexicon({"cat": {"minou": 1.0, "chat": 3.0}}), tokenizer)
    cats = tokenizer.encode(["cat"] * 4000)
    assert set(tokenizer.decode(table.anchor(cats))) == {"chat"}
    drawn = tokenizer.decode(table.anchor(cats, np.random.default_rng(0)))
    assert set(drawn) == {"chat", "minou"}
    assert drawn.count("chat") / 4000 == pytest.approx(0.75, abs=0.03)


def test_output_that_does_not_fit_is_counted(tokenizer):
    table = LookupTable.build(Lexicon.from_pairs([("cat", "le petit chat noir")]), tokenizer)
    ids = tokenizer.encode(["cat cat"])
    whole = table.anchor(ids).values
    cut, reported = table.anchor_row(jnp.asarray(ids.values), 3, jnp)
    assert reported == len(whole) > 3
    assert cut.tolist() == whole[:3].tolist()
