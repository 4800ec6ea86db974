"""The base config that every experiment changes, and its checks.

A size of 0 means "whatever suits the corpus and the hardware". The values chosen are in the run's
`plan.json`, and `training/defaults.py` has the rules.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ml_collections import ConfigDict

from bdnmt_jax.errors import UserError

# A constant, or (progress, value) points joined by straight lines. A stage goes from 0 to 1.
Schedule = float | tuple[tuple[float, float], ...]


def base_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.minutes = 0.0  # For the whole run. With 0, each stage makes all its passes.
    config.init_from = ""  # RUN or RUN:STAGE, whose weights and tokenizer to start from.
    config.pretrained = ""  # Or XLM-R or XLM, by Hugging Face name or folder: docs/pretrained.md.
    config.stages = ()  # See `stage`.

    config.data = data = ConfigDict()
    data.dir = ""  # The task folder. Empty for the synthetic sample.
    data.preset = ""  # Or real data to download: "multi30k" or "libreoffice".
    data.languages = ()  # Objectives refer to these by place. Empty infers them from the files.
    data.dictionaries = ()  # Such as "dictionary-medical". Empty merges all.
    data.max_length = 0  # Pieces in a row of a batch. Longer sentences are not trained on.

    config.tokenizer = tokenizer = ConfigDict()
    tokenizer.size = 0  # An upper limit: a small corpus may not fill it.
    tokenizer.algorithm = "bpe"
    # A SentencePiece file, or a Hugging Face name or folder, to trim instead of learning pieces.
    tokenizer.model = ""

    config.lexicon = lexicon = ConfigDict()
    # "fitted" anchors the translations that the corpora confirm; "most_frequent" anchors every
    # headword with its translation that the other corpus has most often, as Duan et al. do.
    lexicon.anchors = "fitted"
    lexicon.confidence = 0.5  # The least probability of a fitted anchor.
    lexicon.redraw = False  # In training, draws each anchor by its probability, not the best.
    lexicon.synonyms = False  # Also gives each headword its synonyms' translations.
    # What bypasses the model in a slot: "none"; unseen "names" and numbers; or these and the
    # "dictionary" translations of unseen words.
    lexicon.slots = "dictionary"
    lexicon.pseudo = "sampled"  # Which translation the `pseudo` corpus takes. Or "first".

    config.masking = masking = ConfigDict()
    masking.rate = 0.15  # The share of tokens that masked LM predicts.
    masking.alpha = 0.0  # A token is picked in proportion to its count to the power -alpha.

    # How `MinedMT` and `bdnmt mine` find pairs: see docs/mining.md.
    config.mining = mining = ConfigDict(type_safe=False)
    mining.evidence = "both"  # Or only the "encoder", or only the "dictionary".
    mining.encoder = "FacebookAI/xlm-roberta-base"  # A Hugging Face name or folder, or a run.
    mining.layer = 0  # From 1. With 0, the fifth from last, but at least two thirds of the way up.
    mining.whiten = True  # Centres and whitens the encoder's vectors.
    mining.neighbours = 4  # The k of the margin.
    mining.retrieval = "max"  # Or "intersect", "forward" or "backward".
    mining.top = 0  # Keeps at most this many pairs. 0 sets no limit.
    mining.threshold = "auto"  # A score to exceed. "auto" estimates one, unless `top` is given.
    mining.min_words = 2
    mining.max_words = 100
    mining.max_ratio = 2.0  # Of the two sides' lengths in words.
    mining.check_numbers = True  # Drops pairs whose numbers disagree.

    config.model = model = ConfigDict()
    # Or "xlm": post-norm, GELU, nothing shared between the stacks; or "xlm-r", which also has a
    # dense layer before the logits.
    model.layout = "prenorm"
    model.width = 0
    model.heads = 0
    model.encoder_layers = 0
    model.decoder_layers = 0
    model.dropout = 0.1
    model.attention_dropout = 0.0
    model.precision = "auto"  # Of training's computation. Weights are always float32.

    config.optimizer = optimizer = ConfigDict()
    optimizer.name = "muon"  # Muon for the blocks' matrices and AdamW for the rest, or "adamw".
    # Lowers any stage's rate that is above it. 0 is no limit, or a safe one for `pretrained`.
    optimizer.max_learning_rate = 0.0
    optimizer.beta2 = 0.98
    optimizer.weight_decay = 0.05
    optimizer.clip_norm = 1.0
    optimizer.label_smoothing = 0.1  # For translation; masked LM has none.

    config.batch = batch = ConfigDict()
    batch.tokens = 0  # On each side of a batch, over all devices, for every objective.
    batch.accumulate = 1  # Batches in an update.
    batch.round_updates = 24  # Back-translation translates this many updates' text at once.
    batch.decode_tokens = 0  # Source tokens times beam, in a batch being translated.
    batch.shards = 0  # Parts of a batch that are made apart. 0 is one for each process.

    config.mesh = mesh = ConfigDict()  # Changes the memory that training takes, not its result.
    mesh.fsdp = 1  # The most devices that split one copy of the weights and the optimiser.
    mesh.remat = False  # Computes each block again for its gradient, instead of storing it.

    config.evaluation = evaluation = ConfigDict()
    # Chooses the best checkpoint: "chrf" or "bleu" on `valid`, or "round_trip", which needs no
    # references and is also used whenever there is no `valid`.
    evaluation.criterion = "chrf"
    evaluation.chrf_beta = 2
    evaluation.beam = 4  # For the tests, and the model's default. Validation is greedy.
    evaluation.lines = 500  # Validation uses at most this many; tests use all.
    evaluation.checkpoint_minutes = 10.0  # Every evaluation saves a checkpoint too.
    return config.lock()


def stage(
    name: str,
    objectives: Sequence[Any],
    *,
    passes: float,
    learning_rate: float,
    time_share: float = 1.0,
    warmup: int = 100,
    decay: Schedule | str = ((0.0, 1.0), (1.0, 0.0)),
    evaluations: int = 6,
    patience: int = 0,
    mix: bool = True,
    sampling: float = 0.0,
    copy_encoder: bool = True,
) -> ConfigDict:
    """A stage trains a list of objectives, starting from the best weights of the stage before.

    Args:
        name: Of the stage's checkpoint folder.
        objectives: See `training/objectives.py`.
        passes: The most passes over the objectives' text.
        learning_rate: The peak, reached after `warmup` updates.
        time_share: The stage's part of `minutes`, relative to the other stages'.
        warmup: Updates.
        decay: A schedule that multiplies the learning rate, or "inverse_sqrt".
        evaluations: Spread evenly over the stage. With 0 the last weights are kept.
        patience: Stops after this many evaluations in a row without a new best. 0 never stops.
        mix: Whether objectives share batches. If not, each has its own updates, as in XLM.
        sampling: Multiplies each objective's share by its corpus's lines to this power. With 0 a
            small corpus is repeated to equal a large one; with 1 every line counts alike.
        copy_encoder: Whether a decoder that has not been trained yet starts as the encoder.
    """
    settings: dict[str, Any] = dict(locals(), objectives=tuple(objectives))
    for key in "passes", "learning_rate", "time_share", "sampling":
        settings[key] = float(settings[key])  # A flag is parsed as the type that is there.
    return ConfigDict(settings, type_safe=False).lock()


_CHOICES = {
    "tokenizer.algorithm": ("bpe", "unigram"),
    "lexicon.anchors": ("fitted", "most_frequent"),
    "lexicon.slots": ("none", "names", "dictionary"),
    "lexicon.pseudo": ("sampled", "first"),
    "mining.evidence": ("both", "encoder", "dictionary"),
    "mining.retrieval": ("max", "intersect", "forward", "backward"),
    "model.layout": ("prenorm", "xlm", "xlm-r"),
    "model.precision": ("auto", "float32", "bfloat16"),
    "optimizer.name": ("muon", "adamw"),
    "evaluation.criterion": ("chrf", "bleu", "round_trip"),
}
_FRACTIONS = ("dropout", "label_smoothing", "beta2", "masking.rate")
_POSITIVE = (
    *("accumulate", "round_updates", "lines", "chrf_beta", "clip_norm", "rate"),
    *("passes", "learning_rate", "time_share", "fsdp", "neighbours", "beam"),
)
MAX_LENGTH = 512
MAX_BEAM = 64


def check_values(config: ConfigDict) -> None:
    """Refuses a setting that is out of its range."""
    for key, value in flatten(config).items():
        if key in _CHOICES and value not in _CHOICES[key]:
            raise UserError(f"{key} is {value!r}. Choose one of {', '.join(_CHOICES[key])}.")
        if key.endswith((".decay", ".share", ".weight")) and not _is_schedule(key, value):
            raise UserError(f"{key} is {value!r}. Give a number, or points like ((0, 1), (1, 0)).")
        if not isinstance(value, int | float):
            continue
        if not 0 <= value < float("inf"):
            raise UserError(f"{key} is {value}. It must be a finite number, 0 or more.")
        if key.endswith(_FRACTIONS) and value >= 1:
            raise UserError(f"{key} is {value}. It must be below 1.")
        if key.rpartition(".")[2] in _POSITIVE and value == 0:
            raise UserError(f"{key} is 0. It must be more.")


def _is_schedule(key: str, value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(point, list) and len(point) == 2 for point in value)
    return isinstance(value, int | float) or (key.endswith("decay") and value == "inverse_sqrt")


def check(config: ConfigDict) -> None:
    """Refuses values that would fail, or silently do nothing, in the middle of a run."""
    check_values(config)
    if config.evaluation.beam > MAX_BEAM:
        raise UserError(f"evaluation.beam is {config.evaluation.beam}. The most is {MAX_BEAM}.")
    if config.data.dir and config.data.preset:
        raise UserError("data.dir and data.preset each name a task. Give only one.")
    if sum(map(bool, (config.init_from, config.pretrained, config.tokenizer.model))) > 1:
        raise UserError("init_from, pretrained and tokenizer.model each give a tokenizer. Set one.")
    if config.data.max_length and not 8 <= config.data.max_length <= MAX_LENGTH:
        raise UserError(f"data.max_length must be from 8 to {MAX_LENGTH}, or 0 to suit the corpus.")
    names = [stage.name for stage in config.stages]
    if not names or not all(stage.objectives for stage in config.stages):
        raise UserError("A config needs at least one stage, and a stage at least one objective.")
    if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise UserError(f"The stages are {names}. Give each its own name of letters and digits.")


def flatten(config: ConfigDict) -> dict[str, Any]:
    """Every setting by its dotted key, as JSON would hold it."""
    return dict(_leaves(config, ""))


def _leaves(node: Any, key: str) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(node):
        yield key, type(node).__name__
        node = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    if isinstance(node, ConfigDict | dict):
        for name, value in node.items():
            yield from _leaves(value, f"{key}.{name}" if key else name)
    elif key.endswith(("stages", "objectives")):
        for index, value in enumerate(node):
            yield from _leaves(value, f"{key}[{index}]")
    else:
        yield key, _plain(node)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__qualname__", str(value))  # A function's address differs each run.
