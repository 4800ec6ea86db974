"""Search in PyTorch, with a key-value cache, on length-sorted batches that shrink as rows end."""

from collections.abc import Sequence

import numpy as np
import torch

from bdnmt_jax.data.views import View
from bdnmt_jax.decoding.decoder import GREEDY, Decoded, Search, length_limit
from bdnmt_jax.lexicon.table import LookupTable
from bdnmt_jax.model.hardware import cores
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import END, MASK, PAD, UNKNOWN
from benchmarks.torch_model import DEVICE, Ids, Memory, TorchModel, tensor


def sorted_batches(lengths: Sequence[np.ndarray], tokens: float) -> list[np.ndarray]:
    """Batches of like lengths on each side, with `tokens` on the last, not counting padding."""
    order = np.lexsort(lengths)
    return np.split(order, np.flatnonzero(np.diff(np.cumsum(lengths[-1][order]) // tokens)) + 1)


def padded(sentences: Ragged) -> np.ndarray:
    return sentences.padded(len(sentences), sentences.lengths.max(), PAD)


def decode(
    model: TorchModel,
    batch_tokens: int,
    sentences: Ragged,
    source: View,
    target: View,
    search: Search = GREEDY,
    anchors: LookupTable | None = None,
) -> Decoded:
    """As `Decoder.decode`, without scores."""
    torch.set_num_threads(cores())  # CTranslate2 lowers the count, which they share, to 1.
    sentences = sentences.append(END)
    limits = np.asarray(length_limit(sentences.lengths, model.architecture.max_positions, np))
    found: dict[int, list[int]] = {}
    with torch.inference_mode(), model.autocast():
        for batch in sorted_batches([sentences.lengths], batch_tokens / search.beam):
            tokens = tensor(padded(sentences.take(batch)))
            outputs = _search(model, tokens, tensor(limits[batch]), source, target, search.beam)
            found.update(zip(batch.tolist(), outputs, strict=True))
    output = Ragged.from_lists([found[index] for index in range(len(sentences))])
    cut_off = output.lengths >= limits
    return Decoded(anchors.anchor(output) if anchors else output, np.zeros(len(output)), cut_off)


def _search(
    model: TorchModel, tokens: Ids, limits: torch.Tensor, source: View, target: View, beam: int
) -> list[list[int]]:
    """A sentence is done once its best hypothesis ends, which is sooner than in our search."""
    encoded, mask = model.encode(tokens, source.tag)
    memory, cache = model.read(encoded), None
    rows = torch.arange(len(tokens), device=DEVICE)
    history = torch.full((len(tokens) * beam, 1), END, device=DEVICE)
    sums = torch.full((len(tokens), beam), -torch.inf, device=DEVICE)
    sums[:, 0] = 0
    banned = torch.tensor([PAD, UNKNOWN, MASK, END], device=DEVICE)
    outputs: list[list[int]] = [[] for _ in tokens]
    while len(rows):
        step = history.shape[1]
        hidden, cache = model.decode(history[:, -1:], target.tag, memory, mask, cache)
        logits = model.logits(model.target_embedding, hidden[:, 0]).float()
        logits.index_fill_(1, banned if step == 1 else banned[:-1], -torch.inf)
        parents = torch.arange(len(history), device=DEVICE).view(-1, beam)
        if beam == 1:
            token = logits.max(dim=1, keepdim=True).indices
        else:
            totals = sums.view(-1, 1) + logits.log_softmax(dim=1)
            sums, chosen = totals.view(len(rows), -1).topk(beam)
            parents, token = parents.gather(1, chosen // logits.shape[1]), chosen % logits.shape[1]
            sums = sums.masked_fill(token == END, -torch.inf)
        history = torch.cat([history[parents], token[..., None]], dim=2)

        done = (token[:, 0] == END) | (step >= limits)
        if shrinks := bool(done.any()):
            for row, ids in zip(rows[done].tolist(), history[done, 0, 1:].tolist(), strict=True):
                outputs[row] = ids[:-1] if ids[-1] == END else ids
            alive = (~done).nonzero()[:, 0]
            rows, limits, mask, sums, history, parents = (
                x[alive] for x in (rows, limits, mask, sums, history, parents)
            )
            memory = _select(memory, alive)
        if shrinks or beam > 1:
            cache = _select(cache, parents.flatten())
        history = history.flatten(0, 1)
    return outputs


def _select(memory: Memory, rows: torch.Tensor) -> Memory:
    return [(keys.index_select(0, rows), values.index_select(0, rows)) for keys, values in memory]
