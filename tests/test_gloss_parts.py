"""The gloss's language model, search, phrase extraction and spelling, against plain oracles."""

import itertools

import numpy as np
import pytest

from bdnmt_jax.lexicon.gloss import search as search_module
from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY, LanguageModel
from bdnmt_jax.lexicon.gloss.lemmas import Lemmatiser, learn_endings
from bdnmt_jax.lexicon.gloss.phrase_table import COPY
from bdnmt_jax.lexicon.gloss.phrases import Options, build_table, extract_pairs
from bdnmt_jax.lexicon.gloss.search import MAX_JUMP, search
from bdnmt_jax.lexicon.gloss.spelling import Spelling, Tokeniser, fold
from bdnmt_jax.lexicon.gloss.vocabulary import MAX_PHRASE, UNKNOWN, WORD_BITS, unpack

SIZE = 9


def pack(words):
    return sum(int(word) << WORD_BITS * place for place, word in enumerate(words))


def words_of(phrase):
    return [int(word) for word in unpack(np.array([phrase], np.uint64))[0] if word]


def random_text(rng, lines, longest):
    sizes = rng.integers(0, longest + 1, lines)
    return np.concatenate([[*rng.integers(3, SIZE, size), BOUNDARY] for size in sizes]).astype(int)


def random_model(rng, order):
    return LanguageModel.fit(random_text(rng, 80, 8), np.arange(SIZE) % 4, order)


def random_table(rng, model):
    """Word 8 has no row. There are phrases, one word to drop and one to insert."""
    pairs = [([word], rng.integers(3, SIZE, size)) for word in range(3, 8) for size in (1, 2)]
    pairs += [(rng.integers(3, 8, 2), rng.integers(3, SIZE, 1)) for _ in range(8)]
    pairs += [([3], []), ([], [4])]
    sources, targets = np.array([[pack(a), pack(b)] for a, b in pairs], np.uint64).T
    options = Options(sources, targets, rng.normal(size=len(pairs)) + (sources == 0))
    return build_table([options], rng.normal(-0.3, 0.5, (2, SIZE)).astype(np.float32), model)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_language_model_sums_to_one_in_every_state(order):
    model = random_model(np.random.default_rng(order), order)
    states, words = np.divmod(np.arange(len(model.keys) * SIZE), SIZE)
    scores, _ = model.advance(states, words)
    np.testing.assert_allclose(np.exp(scores).reshape(-1, SIZE).sum(1), 1, rtol=1e-5)


def test_language_model_uses_its_whole_context_and_forgets_at_a_boundary():
    lines = [3, 5, 6, 7, BOUNDARY, 4, 5, 6, 8, BOUNDARY]
    model = LanguageModel.fit(np.array(lines * 50), np.arange(SIZE), 4)
    scores = np.exp(model.score(np.array([*lines, 3, 5, 6, 8, BOUNDARY]))).reshape(3, 5)
    assert scores[0, 3] > 0.95 > 0.05 > scores[2, 3]
    np.testing.assert_array_equal(scores[0, :3], scores[2, :3])


def all_paths(table, line, done=frozenset(), inserted=False):
    """Yields every legal list of (start, row), by the rules that the search documents."""
    sources = [words_of(source) for source in table.sources]
    gap = min(set(range(len(line))) - done)
    moves = [(gap, row, 0) for row, source in enumerate(sources) if not source and not inserted]
    if line[gap] == BOUNDARY:
        yield [(gap, COPY)]
    for start in range(gap, min(gap + MAX_JUMP + 1, len(line) - 1)):
        moves += [
            (start, row, len(source))
            for row, source in enumerate(sources)
            if source and source == line[start : start + len(source)]
        ]
        if [line[start]] not in sources:
            moves.append((start, COPY, 1))
    for start, row, span in moves:
        covered = set(range(start, start + span))
        if not covered & done:
            for rest in all_paths(table, line, done | covered, not span):
                yield [(start, row), *rest]


def path_score(table, model, line, path):
    score, output, done = 0.0, [], set()
    for start, row in path:
        waiting = [line[place] for place in range(start) if place not in done]
        score += sum(table.waits[word] + table.leads[line[start]] for word in waiting)
        if row == COPY:
            output.append(min(line[start], UNKNOWN))
            done.add(start)
        else:
            score += table.scores[row]
            output += words_of(table.targets[row])
            done.update(range(start, start + len(words_of(table.sources[row]))))
    return score + model.score(np.array(output)).sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_search_equals_brute_force(monkeypatch, seed):
    monkeypatch.setattr(search_module, "BEAM", 10_000)
    monkeypatch.setattr(search_module, "MARGIN", 100.0)
    monkeypatch.setattr(search_module, "BATCH_TOKENS", 6)
    rng = np.random.default_rng(seed)
    model = random_model(rng, 3)
    table, words = random_table(rng, model), random_text(rng, 6, 3)
    steps = search(table, model, words, np.minimum(words, UNKNOWN))
    for low, high in itertools.pairwise([0, *np.flatnonzero(words == BOUNDARY) + 1]):
        line = words[low:high].tolist()
        found = [
            (start - low, row) for start, row in zip(*steps, strict=True) if low <= start < high
        ]
        paths = list(all_paths(table, line))
        best = max(path_score(table, model, line, path) for path in paths)
        assert found in paths
        assert path_score(table, model, line, found) == pytest.approx(best, abs=1e-3)


def test_extraction_equals_a_loop_over_runs():
    rng = np.random.default_rng(0)
    model = random_model(rng, 3)
    table, words = random_table(rng, model), random_text(rng, 40, 12)
    steps = search(table, model, words, np.minimum(words, UNKNOWN))
    path, expected = list(zip(*steps, strict=True)), []
    for first in range(len(path)):
        places, output = [], []
        for start, row in itertools.takewhile(lambda step: step[1] != COPY, path[first:]):
            places += range(start, start + len(words_of(table.sources[row])))
            output += words_of(table.targets[row])
            short = 0 < len(places) <= MAX_PHRASE and 0 < len(output) <= MAX_PHRASE
            if short and max(places) - min(places) + 1 == len(places):
                expected.append([pack(words[sorted(places)]), pack(output)])
    assert sorted(extract_pairs(table, steps).T.tolist()) == sorted(expected)


@pytest.mark.parametrize(
    "line",
    [
        "avez-vous vu l'eau qu'il boit à Paris ?",
        "the man's \"red\" t-shirt (size 3.5) isn't Tom's, he said.",
        "il dit : « l’eau » !",
    ],
)
def test_spelling_restores_the_case_and_spacing_it_learnt(line):
    tokenise = Tokeniser(["t-shirt"])
    spelling = Spelling.fit([line], tokenise)
    folded = map(fold, tokenise(line))
    assert spelling.join([spelling.cases.get(word, word) for word in folded]) == line


def test_endings_are_learnt_for_a_language_without_a_lemmatiser():
    headwords = ["etxe", "mendi", "liburu", "zuhaitz", "katu"]
    words = [headword + ending for headword in headwords[:4] for ending in ("ak", "rekin")]
    lemmatise = Lemmatiser("eu", headwords, learn_endings("eu", headwords, words))
    assert [*map(lemmatise, ["katuak", "katurekin", "katuzzz"])] == ["katu", "katu", "katuzzz"]
    assert Lemmatiser("en-GB", (), {})("mice") == "mouse"
