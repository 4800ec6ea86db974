"""Ragged arrays, sampling, noise, packing and masking."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.masking import masked_batch
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.data.packing import pack, translation_batch
from bdnmt_jax.data.sampling import stream_lines
from bdnmt_jax.data.store import open_store, write_store
from bdnmt_jax.data.views import anchored, plain
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, MASK, is_slot
from bdnmt_jax.text.words import SLOTS

sentence = st.lists(st.integers(300, 400), max_size=15)
pairs = st.lists(st.tuples(sentence, sentence), min_size=1, max_size=40)


def rng():
    return np.random.default_rng(0)


@given(pairs)
def test_ragged_operations_equal_those_on_lists(pairs):
    first, second = (list(side) for side in zip(*pairs, strict=True))
    ragged = Ragged.from_lists(first)
    assert ragged.join(Ragged.from_lists(second)).to_lists() == [a + b for a, b in pairs]
    assert ragged.append(1).to_lists() == [[*a, 1] for a in first]
    assert ragged.take(np.arange(len(first))[::-2]).to_lists() == first[::-2]
    assert Ragged.from_padded(ragged.padded(len(first), 15, 0), ragged.lengths).to_lists() == first


def test_a_store_returns_what_was_written(tmp_path):
    chunks = [[[[1, 2], [3]], [[4], [5, 6]]], [[[7]], [[8, 9]]]]
    write_store(tmp_path, ([Ragged.from_lists(side) for side in chunk] for chunk in chunks), 2)
    source, target = open_store(tmp_path)
    assert isinstance(source.values, np.memmap)
    assert (source.to_lists(), target.to_lists()) == ([[1, 2], [3], [7]], [[4], [5, 6], [8, 9]])


@pytest.mark.parametrize(("size", "places"), [(1, 1), (100, 100), (1001, 1008)])
def test_each_pass_reads_every_line_once(size, places):
    parts = [stream_lines(size, 3, start, 7) for start in range(0, 2 * places + 7, 7)]
    stream = np.concatenate(parts).tolist()
    first, second = stream[:size], stream[size : 2 * size]
    assert sorted(first) == sorted(second) == list(range(size))
    assert first != second or size == 1


@given(pairs)
def test_packing_keeps_every_pair_whole(pairs):
    source, target = (Ragged.from_lists(side) for side in zip(*pairs, strict=True))
    sides, weights = pack(Examples.pairs(source, anchored(0), target, plain(1)), 16, 4, rng())
    batch = translation_batch(*sides, weights)
    assert len(batch.labels) % 4 == 0
    found = []
    for row in range(len(batch.labels)):
        for segment in range(1, batch.source.segments[row].max() + 1):
            left, right = (side.segments[row] == segment for side in (batch.source, batch.target))
            labels = batch.labels[row, right].tolist()
            assert batch.target.tokens[row, right].tolist() == [END, *labels[:-1]]
            assert batch.target.positions[row, right].tolist() == list(range(len(labels)))
            assert set(batch.source.tags[row, left]) == {anchored(0).tag}
            found.append((batch.source.tokens[row, left].tolist()[:-1], labels[:-1]))
    assert sorted(found) == sorted(pairs)
    assert ((batch.weights > 0) == (batch.target.segments > 0)).all()


def test_packed_rows_are_nearly_full(sample, tokenizer):
    sentences = tokenizer.encode(list(read_lines(sample / "mono.en")))
    _, weights = pack(Examples.sentences(sentences, plain(0)), 64, 1, rng())
    assert weights.mean() > 0.95


def test_tlm_restarts_positions_and_switches_language():
    first, second = Ragged.from_lists([[300, 301]]), Ragged.from_lists([[302]])
    (rows,), _ = pack(Examples.joined(first, plain(0), second, plain(1)), 6, 1, rng())
    assert rows.tokens.tolist() == [[300, 301, END, 302, END, 0]]
    assert rows.segments.tolist() == [[1, 1, 1, 1, 1, 0]]
    assert rows.positions.tolist() == [[0, 1, 2, 0, 1, 0]]
    assert rows.tags.tolist() == [[0, 0, 0, 2, 2, 0]]


def test_masking_rates_and_labels():
    sentences = Ragged.from_lists(rng().integers(300, 600, (3000, 11)).tolist())
    (rows,), weights = pack(Examples.stream(sentences, plain(0), 50), 50, 7, rng())
    batch = masked_batch(rows, weights, 0.15, 600, rng())
    cells, chosen = (np.arange(len(rows.tokens))[:, None], batch.columns), batch.weights > 0
    assert (batch.labels == rows.tokens[cells]).all()
    assert rows.segments[cells][chosen].all()
    assert chosen.sum() / weights.sum() == pytest.approx(0.15, abs=0.005)
    shown = batch.inputs.tokens[cells][chosen]
    assert (shown == MASK).mean() == pytest.approx(0.8, abs=0.02)
    assert (shown == batch.labels[chosen]).mean() == pytest.approx(0.1, abs=0.02)
    assert (batch.inputs.tokens != rows.tokens).sum() == (shown != batch.labels[chosen]).sum()


@pytest.mark.parametrize(("alpha", "odds"), [(0.0, 1.0), (0.5, 3.0), (1.0, 9.0)])
def test_weighted_masking_favours_rare_tokens(alpha, odds):
    sentences = Ragged.from_lists([[300] * 90 + [301] * 10] * 4000)
    (rows,), weights = pack(Examples.sentences(sentences, plain(0)), 101, 1, rng())
    batch = masked_batch(rows, weights, 0.009, 600, rng(), alpha)
    counts = np.bincount(batch.labels[batch.weights > 0])
    assert (counts[301] / 10) / (counts[300] / 90) == pytest.approx(odds, rel=0.12)


WORDS = ["the", "zyxw", "cat", "qqq", "sees", "jjk", "dog", "vvw"]


def noised(tokenizer, noise, line=" ".join(WORDS)):  # noqa: B008
    return noise.apply(tokenizer.encode([line] * 1000), tokenizer, rng())


def test_shuffling_moves_whole_words_a_short_way(tokenizer):
    lines = [line.split() for line in tokenizer.decode(noised(tokenizer, Noise(shuffle=3)))]
    assert all(sorted(line) == sorted(WORDS) for line in lines)
    assert max(abs(line.index(word) - i) for line in lines for i, word in enumerate(WORDS)) == 2


def test_noise_rates(tokenizer):
    def counts(noise):
        return collections.Counter(" ".join(tokenizer.decode(noised(tokenizer, noise))).split())

    assert counts(Noise(drop=0.2)).total() == pytest.approx(6400, rel=0.03)
    assert set(counts(Noise(drop=0.2))) == set(WORDS)
    blanks = (noised(tokenizer, Noise(blank=0.2)).values == MASK).sum()
    assert blanks == pytest.approx(1600, rel=0.1)


def test_noise_keeps_slots_and_never_empties_a_sentence(tokenizer):
    noise = Noise(drop=0.99, blank=0.9)
    sentences = noised(tokenizer, noise, f"the {SLOTS[0]} cat")
    assert (sentences.count(is_slot(sentences.values)) == 1).all()
    assert noised(tokenizer, Noise(drop=0.99), "the cat").lengths.min() > 0
