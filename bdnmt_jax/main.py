"""The `bdnmt` command. Without a command name, as in `python -m bdnmt_jax.main`, it trains."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from bdnmt_jax.errors import UserError


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bdnmt",
        description="Machine translation from monolingual text and a bilingual dictionary.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    train = command("train", "Train a translator, or resume its training.")
    train.add_argument(
        "--config", default="acp_at", help="a config file, or a packaged one's name (acp_at)"
    )
    train.add_argument("--workdir", type=Path, help="the run's folder (runs/CONFIG-TASK)")
    train.add_argument(
        "--prepare-only", action="store_true", help="prepare the data, which needs no accelerator"
    )
    train.add_argument(
        "--coordinator",
        metavar="HOST:PORT",
        help="to train on several hosts: where rank 0 listens, or auto on a TPU pod or Slurm",
    )
    train.add_argument("--processes", type=int, help="how many meet at the coordinator")
    train.add_argument("--rank", type=int, help="which of them this is, from 0")
    train.epilog = (
        "--config.KEY=VALUE changes any setting, for example --config.data.dir=TASK "
        "--config.data.languages=en,fr --config.minutes=20. Without data.dir or data.preset, "
        "the run uses a synthetic sample."
    )

    translate = command("translate", "Translate text with a trained model, line by line.")
    translate.add_argument("run", type=Path, metavar="RUN", help="a run or a model folder")
    _add_stream_flags(translate)
    translate.add_argument("--beam", type=int, help="the beam size (the model's own, usually 4)")
    translate.add_argument(
        "--nbest", type=int, help="print this many rows a line: line number, score, translation"
    )
    translate.add_argument("--glossary", type=Path, help="a dictionary of terms to enforce")

    evaluate = command("evaluate", "Score a model and the baselines on a task's test sets.")
    evaluate.add_argument("run", type=Path, metavar="RUN", help="a run or a model folder")
    evaluate.add_argument("task", type=Path, metavar="TASK", help="a folder with test.* files")
    evaluate.add_argument("--set", action="append", default=[], help="only this one, e.g. valid")
    evaluate.add_argument("--beam", type=int, help="the beam size (the model's own, usually 4)")
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    gloss = command("gloss", "Translate with the dictionary and monolingual text alone, at once.")
    gloss.add_argument(
        "task", type=Path, metavar="TASK", help="a folder with mono.* and a dictionary"
    )
    _add_stream_flags(gloss)

    inspect = command("inspect", "Check a task's files, and say which config suits them.")
    inspect.add_argument("task", type=Path, metavar="TASK", help="a folder of data files")
    inspect.add_argument("--languages", metavar="en,fr", help="inferred if left out")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    report = command("report", "Make one HTML page of curves, scores and sample translations.")
    report.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run's folder")
    report.add_argument(
        "--output", type=Path, help="instead of standard output, or report.html at a terminal"
    )

    clean = command("clean", "Turn raw text into one clean sentence a line.")
    clean.add_argument("input", type=Path, nargs="?", metavar="INPUT", help="or standard input")
    clean.add_argument("--language", required=True, help="the language to keep, such as en")
    clean.add_argument("--output", type=Path, help="instead of standard output")
    clean.add_argument("--min-words", type=int, default=2, help="in a sentence (2)")
    clean.add_argument("--max-words", type=int, default=100, help="in a sentence (100)")

    _add_mining_flags(command("mine", "Find the sentences that translate each other."))

    export = command("export", "Write a trained model in a form that other programs can load.")
    export.add_argument("run", type=Path, metavar="RUN", help="a run or a model folder")
    export.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    export.add_argument(
        "--format", choices=("orbax", "savedmodel", "ctranslate2"), default="orbax", help="(orbax)"
    )
    export.add_argument(
        "--average", type=int, default=1, metavar="N", help="the mean of the N best checkpoints"
    )
    export.add_argument("--int8", action="store_true", help="quantise a ctranslate2 export")
    return parser


def _add_mining_flags(parser: argparse.ArgumentParser) -> None:
    """From `--evidence` on, these are the keys of `config.mining`, which holds the defaults."""
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    parser.epilog = "Each row is: score, source line number, target line number, source, target."
    add("task", type=Path, metavar="TASK", help="a folder with mono.*, and any dictionary")
    _add_language_flags(parser)
    add("--output", type=Path, help="instead of standard output")
    add("--corpus", default="mono", help="such as mono-legal (mono)")
    add("--workdir", type=Path, help="for the vectors, which are reused (runs/mine-TASK)")
    add("--evidence", help="encoder, dictionary or both (both)")
    add("--encoder", help="an XLM-R or XLM model's name or folder, or a run (XLM-R base)")
    add("--layer", type=int, help="of the encoder, from 1 (the fifth from last)")
    add("--whiten", action=switch, help="centre and whiten the encoder's vectors (yes)")
    add("--neighbours", type=int, help="the k of the margin (4)")
    add("--retrieval", help="max, intersect, forward or backward (max)")
    add("--top", type=int, help="keep this many pairs")
    add("--threshold", help="keep the pairs that score above this (estimated, without --top)")
    add("--min-words", type=int, help="in a sentence (2)")
    add("--max-words", type=int, help="in a sentence (100)")
    add("--max-ratio", type=float, help="of a pair's lengths in words (2)")
    add("--check-numbers", action=switch, help="drop pairs whose numbers disagree (yes)")


def _add_language_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="source", metavar="LANGUAGE", help="inferred if left out")
    parser.add_argument("--to", dest="target", metavar="LANGUAGE", help="inferred if left out")


def _add_stream_flags(parser: argparse.ArgumentParser) -> None:
    _add_language_flags(parser)
    parser.add_argument("--input", type=Path, help="instead of standard input")
    parser.add_argument("--output", type=Path, help="instead of standard output")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments and arguments[0].startswith("--") and arguments[0] != "--help":
        arguments.insert(0, "train")
    parser = make_parser()
    flags, overrides = parser.parse_known_args(arguments)
    flags.overrides = overrides
    if overrides and flags.command != "train":
        parser.error(f"unrecognized arguments: {' '.join(overrides)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Results hold any script, whatever the locale.
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bdnmt_jax").setLevel(logging.INFO)
    try:
        importlib.import_module(f"bdnmt_jax.commands.{flags.command}").run(flags)
    except BrokenPipeError:  # As after `| head`. Python would fail again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["train"]))
