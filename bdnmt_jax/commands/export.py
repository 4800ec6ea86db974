"""`bdnmt export`."""

import argparse
import logging

from bdnmt_jax.bucket import in_bucket
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.errors import UserError
from bdnmt_jax.export.averaging import average_best
from bdnmt_jax.extras import import_extra
from bdnmt_jax.model.sharding import Placement
from bdnmt_jax.text.subwords import Tokenizer

logger = logging.getLogger(__name__)


def run(flags: argparse.Namespace) -> None:
    model = ModelFolder.open(flags.run)
    _check(flags, model)
    if flags.average > 1:
        card, params = average_best(flags.run, model.card, flags.average)
    else:
        card, params = model.card, model.params(Placement())
    arguments = flags.out.resolve(), card, model.assets, params
    if flags.format == "orbax":
        ModelFolder.write(*arguments)
    elif flags.format == "savedmodel":
        import_extra("bdnmt_jax.export.saved_model", "savedmodel").write(*arguments)
    else:
        writer = import_extra("bdnmt_jax.export.ctranslate2_model", "ctranslate2")
        writer.write(*arguments, int8=flags.int8)
    logger.info("Exported checkpoint %s to %s", card.checkpoint, flags.out)


def _check(flags: argparse.Namespace, model: ModelFolder) -> None:
    if in_bucket(flags.out):
        raise UserError("OUT must be on this machine. Export to a folder, then copy it.")
    if flags.out.exists() and (not flags.out.is_dir() or any(flags.out.iterdir())):
        raise UserError(f"{flags.out} exists already. Name a new or empty folder.")
    if flags.average < 1:
        raise UserError(f"--average is {flags.average}. It must be 1 or more.")
    if flags.int8 and flags.format != "ctranslate2":
        raise UserError("--int8 needs --format=ctranslate2.")
    model.require_weights()
    if obstacle := _obstacle(model, flags.format):
        raise UserError(f"--format={flags.format} cannot export {flags.run}, because {obstacle}.")


def _obstacle(model: ModelFolder, name: str) -> str | None:
    if name == "orbax":
        return None
    if not model.card.directions:
        return "it has only been pretrained. Use --format=orbax"
    if name == "savedmodel" and type(model.assets.tokenizer) is not Tokenizer:
        return "its tokenizer is not SentencePiece. Use ctranslate2 or orbax"
    pairs = ((source.language, target.language) for source, target in model.card.directions)
    if name == "savedmodel" and any(model.assets.segmentation(*pair) for pair in pairs):
        return "a graph cannot split its unspaced script into words. Use ctranslate2 or orbax"
    if name == "ctranslate2" and model.card.architecture.output_transform:
        return "CTranslate2 has nothing like XLM-R's output layer. Use savedmodel or orbax"
    return None
