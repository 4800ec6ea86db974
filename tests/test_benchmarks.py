"""The benchmarks' PyTorch peer computes what our model computes."""

import dataclasses

import jax
import numpy as np
import pytest
import tiny
from flax.traverse_util import flatten_dict

from bdnmt_jax.data.batches import MaskedBatch, Rows
from bdnmt_jax.data.examples import Examples
from bdnmt_jax.data.views import plain
from bdnmt_jax.decoding.decoder import Decoder, Search
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.subwords import FIRST_PIECE, PAD
from bdnmt_jax.training.loss import summed_loss

workload = pytest.importorskip("benchmarks.workload")
torch_model, torch_search, torch_training = (
    pytest.importorskip(f"benchmarks.torch_{name}") for name in ("model", "search", "training")
)


@pytest.mark.parametrize("layout", ["prenorm", "xlm"])
def test_translation_has_the_same_loss_and_gradients(layout):
    model, params = tiny.model_and_params(layout)
    peer = torch_model.TorchModel(model.architecture, params, 0.0, bfloat16=False)
    source, target = tiny.sentences(9, seed=1), tiny.sentences(9, seed=2)
    batch = tiny.batch(source, target)
    mean = jax.value_and_grad(lambda p: summed_loss(model, p, batch)[0] / batch.weights.sum())
    ours, gradients = jax.jit(mean)(params)

    examples = Examples.pairs(source, plain(0), target, plain(1))
    arguments = torch_training.loss_arguments(examples, 0.15, 20, np.random.default_rng(0))
    theirs = torch_training.loss(peer, (plain(0).tag, plain(1).tag), *arguments)
    theirs.backward()
    assert theirs.item() == pytest.approx(float(ours), rel=1e-4)
    for name, gradient in flatten_dict(gradients, sep="/").items():
        found = peer.weights[name].grad
        found = 0 if found is None else (found.T if name.endswith("kernel") else found).cpu()
        np.testing.assert_allclose(gradient, found, atol=1e-3, rtol=1e-3, err_msg=name)


def test_masked_lm_has_the_same_loss():
    model, params = tiny.model_and_params("xlm", FIRST_PIECE + 5)
    peer = torch_model.TorchModel(model.architecture, params, 0.0, bfloat16=False)
    examples = Examples.sentences(tiny.sentences(9, seed=1), plain(0))
    arguments = torch_training.loss_arguments(
        examples, 0.4, FIRST_PIECE + 5, np.random.default_rng(0)
    )
    tokens, cells, chosen = (x.cpu().numpy() for x in arguments if x is not None)
    labels, weights = np.zeros_like(tokens), np.zeros(tokens.shape)
    labels.flat[cells], weights.flat[cells] = chosen, 1 / len(cells)
    columns = np.broadcast_to(np.arange(tokens.shape[1]), tokens.shape)
    batch = MaskedBatch(Rows(tokens, tokens != PAD, columns, 0 * tokens), columns, labels, weights)
    ours = float(jax.jit(summed_loss, static_argnums=0)(model, params, batch)[0])
    assert torch_training.loss(peer, (0,), *arguments).item() == pytest.approx(ours, rel=1e-4)


@pytest.mark.parametrize(("beam", "least"), [(1, 1.0), (4, 0.75)])
def test_search_finds_the_same_translations(trained, sample, beam, least):
    """The peer's beam search stops sooner than ours, so it sometimes settles for another."""
    folder = ModelFolder.open(trained[0])
    architecture, params = folder.card.architecture, folder.params(Placement())
    ids = folder.assets.tokenizer.encode(list(read_lines(sample / "valid.en"))[:40])
    arguments = folder.assets.anchors(0).anchor(ids), *folder.card.directions[0], Search(beam)
    ours = Decoder(Transformer(architecture), Placement()).decode(params, *arguments)
    peer = torch_model.TorchModel(architecture, params, 0.1, bfloat16=False)
    theirs = torch_search.decode(peer, 400, *arguments)
    pairs = zip(ours.sentences.to_lists(), theirs.sentences.to_lists(), strict=True)
    assert np.mean([first == second for first, second in pairs]) >= least


@pytest.mark.parametrize("beam", [1, 4])
def test_the_untrained_model_writes_about_as_much_as_it_reads(beam):
    small = tiny.model_and_params("xlm", 300, layers=1)[0].architecture
    architecture = dataclasses.replace(small, width=256)
    sources = tiny.sentences(20, seed=1, longest=15, vocabulary_size=300)
    decoder, params = (
        Decoder(Transformer(architecture), Placement()),
        workload.keeping_length(architecture),
    )
    found = decoder.decode(params, sources, plain(0), plain(1), Search(beam)).sentences
    np.testing.assert_allclose(found.lengths, sources.lengths, atol=2)
