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
    train.epilog = (
        "--config.KEY=VALUE changes any setting, for example --config.data.dir=TASK "
        "--config.data.languages=en,fr --config.minutes=20. Without data.dir, the run uses a "
        "synthetic sample."
    )

    translate = command("translate", "Translate text with a trained model, line by line.")
    translate.add_argument("run", type=Path, metavar="RUN", help="a run or a model folder")
    _add_stream_flags(translate)
    translate.add_argument("--beam", type=int, help="the beam size (4)")
    translate.add_argument(
        "--nbest", type=int, help="print this many rows a line: line number, score, translation"
    )
    translate.add_argument("--glossary", type=Path, help="a dictionary of terms to enforce")

    evaluate = command("evaluate", "Score a model and the baselines on a task's test sets.")
    evaluate.add_argument("run", type=Path, metavar="RUN", help="a run or a model folder")
    evaluate.add_argument("task", type=Path, metavar="TASK", help="a folder with test.* files")
    evaluate.add_argument("--set", action="append", default=[], help="only this one, e.g. valid")
    evaluate.add_argument("--beam", type=int, help="the beam size (4)")
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    gloss = command("gloss", "Translate with the dictionary and monolingual text alone, at once.")
    gloss.add_argument(
        "task", type=Path, metavar="TASK", help="a folder with mono.* and a dictionary"
    )
    _add_stream_flags(gloss)
    return parser


def _add_stream_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="source", metavar="LANGUAGE", help="inferred if left out")
    parser.add_argument("--to", dest="target", metavar="LANGUAGE", help="inferred if left out")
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
