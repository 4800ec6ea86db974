import itertools
import logging
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tiny

from bdnmt_jax.data.views import plain
from bdnmt_jax.decoding import decoder as decoder_module
from bdnmt_jax.decoding.decoder import Decoder, Search
from bdnmt_jax.decoding.search import _best_extensions, beam_search, greedy_search
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, PAD

VIEWS = plain(0), plain(1)
SIZE, STEPS = 8, 4  # Four markers and four words.
TABLE = np.random.default_rng(0).normal(0, 2, (3, 997, SIZE)).astype(np.float32)


def scripted(last, step, visible, cache):
    """Logits that depend on a hypothesis's whole history, read through the shared cache."""
    cache = jax.lax.dynamic_update_slice_in_dim(cache, last * SIZE**step, step * last.shape[1], 1)
    history = (visible * cache[:, None]).sum(-1) % 997
    return jnp.asarray(TABLE)[jnp.arange(3)[:, None], history], cache


def brute_force(row, limit, penalty):
    found = []
    for length in range(1, limit + 1):
        for words in itertools.product(range(4, SIZE), repeat=length):
            tokens, total = [END, *words, END][: limit + 1], 0.0
            for step in range(len(tokens) - 1):
                logits = TABLE[
                    row, sum(t * SIZE**i for i, t in enumerate(tokens[: step + 1])) % 997
                ]
                total += logits[tokens[step + 1]] - np.logaddexp.reduce(logits)
            found.append((total / (len(tokens) - 1) ** penalty, list(words)))
    return sorted(found, reverse=True)


@pytest.mark.parametrize("penalty", [0.0, 0.6, 1.0])
def test_a_wide_beam_equals_brute_force(penalty):
    limits, cache = np.array([4, 3, 4]), jnp.zeros((3, STEPS * 64), int)
    found = beam_search(scripted, cache, limits, STEPS, beam=64, best=3, length_penalty=penalty)
    tokens, lengths, scores = jax.device_get(found)
    for row, limit in enumerate(limits):
        for rank, (score, words) in enumerate(brute_force(row, limit, penalty)[:3]):
            assert tokens[row, rank, : lengths[row, rank]].tolist() == words
            assert scores[row, rank] == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize("size", [64, 100, 1000])
def test_the_best_extensions_are_those_of_a_full_sort(size):
    rng = np.random.default_rng(0)
    offsets, logits = rng.normal(size=(20, 3)), rng.normal(size=(20, 3, size))
    logits[0, 1, 3:9] += 9  # All the best in one block.
    sums = (offsets[..., None] + logits).reshape(20, -1)
    order = np.argsort(-sums, axis=1)[:, :6]
    best, beams, tokens = jax.jit(_best_extensions, static_argnums=2)(offsets, logits, 6)
    np.testing.assert_array_equal(beams * size + tokens, order)
    np.testing.assert_allclose(best, np.take_along_axis(sums, order, 1), atol=1e-5)


@pytest.mark.parametrize(("end_logit", "length"), [(9.0, 1), (-99.0, STEPS)])
def test_output_is_never_empty_and_stops_at_its_limit(end_logit, length):
    def constant(last, step, visible, cache):
        return jnp.zeros((*last.shape, SIZE)).at[..., END].set(end_logit), cache

    arguments = constant, None, jnp.array([STEPS]), STEPS
    for found in greedy_search(*arguments), beam_search(*arguments, beam=2, length_penalty=0):
        assert found.lengths[0, 0] == length
        assert (found.tokens[0, 0, :length] >= 4).all()


forward = jax.jit(
    lambda model, params, batch: model.apply({"params": params}, batch), static_argnums=0
)


def full_pass(model, params, source, target):
    """The labels' log-probabilities, and the likeliest allowed tokens, with no cache."""
    batch = tiny.batch(source, target, length=32, rows=1)
    logits = np.array(forward(model, params, batch))[0, : len(target.values) + 1]
    chosen = logits[np.arange(len(logits)), batch.labels[0, : len(logits)]]
    log_probabilities = chosen - np.logaddexp.reduce(logits, axis=1)
    logits[:, [0, 1, 3]] = logits[0, END] = -np.inf
    return log_probabilities, logits.argmax(axis=1)


@pytest.mark.parametrize("layout", tiny.LAYOUTS)
def test_cached_decoding_equals_a_full_pass(layout):
    model, params = tiny.model_and_params(layout)
    decoder, sources = Decoder(model, Placement()), tiny.sentences(4, seed=1)
    greedy = decoder.decode(params, sources, *VIEWS)
    beam = decoder.decode(params, sources, *VIEWS, Search(beam=3))
    for index in np.arange(4)[:, None]:
        target = greedy.sentences.take(index)
        _, likeliest = full_pass(model, params, sources.take(index), target)
        assert likeliest[:-1].tolist() == target.values.tolist()
        assert likeliest[-1] == END or greedy.cut_off[index]
        scores, _ = full_pass(model, params, sources.take(index), beam.sentences.take(index))
        expected = scores[:-1].mean() if beam.cut_off[index] else scores.mean()
        assert beam.scores[index] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("search", [Search(), Search(beam=2, best=2, guidance=2.0)])
def test_finishing_stragglers_apart_changes_no_result(search):
    model, params = tiny.model_and_params("xlm", layers=1)
    params = jax.tree.map(np.copy, params)
    params["decoder_embedding"]["bias"][END] = -20  # So that each row runs to its own limit.
    tokens = tiny.sentences(11, seed=5).append(END).padded(12, 8, PAD)
    guides = tiny.sentences(12, seed=6).append(END).padded(12, 22, PAD) if search.guidance else None
    arguments = model, search, params, tokens, guides, np.array([0, 2])
    (whole, _), (split, _) = (decoder_module.search_rows(*arguments, few) for few in (0, 5))
    assert (whole.lengths[:, 0] > 10).sum() > 5  # More than one group outgrows the short cache.
    np.testing.assert_array_equal(split.lengths, whole.lengths)
    np.testing.assert_allclose(split.scores, whole.scores, atol=1e-5)
    assert ((split.tokens == whole.tokens) | (np.arange(22) >= whole.lengths[..., None])).all()


def test_batching_changes_no_translation_and_compiles_once_a_bucket():
    model, params = tiny.model_and_params(layers=1)
    decoder, sources = Decoder(model, Placement(), 256), tiny.sentences(100, seed=2, longest=30)
    before = decoder_module.search_rows._cache_size()
    together = decoder.decode(params, sources, *VIEWS, often=True).sentences.to_lists()
    compiled = decoder_module.search_rows._cache_size()
    decoder.decode(params, sources.take(np.arange(100)[::-1]), *VIEWS[::-1], often=True)
    assert before < compiled == decoder_module.search_rows._cache_size() <= before + 4
    for index in np.flatnonzero(sources.lengths < 16)[:10]:
        alone = decoder.decode(params, sources.take(index[None]), *VIEWS)
        assert alone.sentences.to_lists() == [together[index]]


def test_cores_share_one_compilation_and_change_no_translation(monkeypatch, caplog):
    model, params = tiny.model_and_params(layers=1)
    sources, decoders = tiny.sentences(100, seed=2, longest=11), []
    for cores in 8, 1:
        monkeypatch.setattr(decoder_module, "cores", lambda cores=cores: cores)
        decoders.append(Decoder(model, Placement(), 80))
    with caplog.at_level(logging.DEBUG, "jax._src"):
        many, one = (each.decode(params, sources, *VIEWS).sentences.to_lists() for each in decoders)
    assert many == one
    for step in "tracing.* search_rows", r"XLA compilation of jit\(search_rows":
        assert len(re.findall(f"Finished {step}", caplog.text)) == 1


def test_anchoring_on_the_device_equals_anchoring_on_the_host(tokenizer):
    model, params = tiny.model_and_params(vocabulary_size=tokenizer.size, layers=1)
    decoder = Decoder(model, Placement(), 256)
    sources = tiny.sentences(16, seed=3, vocabulary_size=tokenizer.size)
    output = decoder.decode(params, sources, *VIEWS).sentences
    words = [word for word in " ".join(tokenizer.decode(output)).split() if word.isalpha()]
    table = LookupTable.build(Lexicon.from_pairs((word, "le chat") for word in words), tokenizer)
    expected = table.anchor(output).to_lists()
    assert expected != output.to_lists()
    for decoder.anchor_on_device in (True, False):
        assert (
            decoder.decode(params, sources, *VIEWS, anchors=table).sentences.to_lists() == expected
        )


def test_a_guide_is_followed_as_far_as_its_bonus_says():
    model, params = tiny.model_and_params(layers=1)
    decoder, sources = Decoder(model, Placement()), tiny.sentences(3, seed=4)
    guides = Ragged.from_lists([[5, 9, 7], [12], list(range(4, 20)) * 3])

    def decode(**options):
        search = Search(beam=2, guidance=options.pop("guidance", 0.0))
        return decoder.decode(params, sources, *VIEWS, search, **options).sentences.to_lists()

    assert decode(guides=guides) == decode()
    first, second, long = decode(guides=guides, guidance=50.0)
    assert (first, second) == ([5, 9, 7], [12])
    assert long[:10] == list(range(4, 14))
