"""Translating text against PyTorch and CTranslate2, all on the same weights."""

import functools
import itertools
from collections.abc import Callable, Iterator

import jax

from bdnmt_jax.decoding.ctranslate2_decoder import CTranslate2Decoder
from bdnmt_jax.decoding.decoder import Decoded, Decoder, Search
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.export import ctranslate2_model
from bdnmt_jax.model.hardware import has_bfloat16, inference_dtype, on_accelerator
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.model.transformer import Transformer
from bdnmt_jax.text.lines import read_lines
from benchmarks import torch_search
from benchmarks.timing import Row, against, take_turns
from benchmarks.torch_model import TorchModel
from benchmarks.workload import Workload

_REQUIRED = {"pytorch": 2.0, "ctranslate2": 1.0}


def translating(name: str, beam: int, workload: Workload) -> Iterator[Row]:
    folder = workload.translation_model
    assets, direction = folder.assets, folder.card.directions[0]
    path = workload.task.monolingual("mono", folder.card.languages[direction.source.language])
    lines = list(
        itertools.islice(filter(None, read_lines(path)), workload.sizes.hypotheses // beam)
    )

    def translate(decode: Callable[..., Decoded]) -> int:
        """Counts the source's tokens, which are the same for every system."""
        ids = assets.tokenizer.encode(lines)
        if direction.source.anchored:
            ids = assets.anchors(direction.source.language).anchor(ids)
        ids = ids.truncated(ids.lengths.clip(max=folder.card.max_length - 1))
        assets.tokenizer.decode(decode(ids, *direction, Search(beam)).sentences)
        return len(ids.values)

    decoders = _decoders(folder, workload)
    systems = {system: functools.partial(translate, each) for system, each in decoders.items()}
    speeds = take_turns(systems, workload.sizes.turns)
    ours = speeds.pop("ours")
    for system, speed in speeds.items():
        yield against(f"{name}/{system}", ours, speed, _REQUIRED[system])


def _decoders(folder: ModelFolder, workload: Workload) -> dict[str, Callable[..., Decoded]]:
    placement, architecture = Placement(jax.devices()[:1]), folder.card.architecture
    params = folder.params(placement)
    ours = Decoder(Transformer(architecture, inference_dtype()), placement)
    peer = TorchModel(architecture, params, 0.0, has_bfloat16())
    decoders: dict[str, Callable[..., Decoded]] = {
        "ours": functools.partial(ours.decode, params, often=True),  # As on a long file.
        "pytorch": functools.partial(torch_search.decode, peer, ours.batch_tokens),
    }
    if not on_accelerator():
        export = workload.scratch / "ctranslate2"
        ctranslate2_model.write(export, folder.card, folder.assets, params, int8=False)
        decoder = CTranslate2Decoder(ModelFolder.open(export))
        decoders["ctranslate2"] = functools.partial(decoder.decode, params)
    return decoders
