"""`bdnmt evaluate`."""

import argparse
import dataclasses
import json

from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.errors import UserError
from bdnmt_jax.evaluation.comparison import evaluate


def run(flags: argparse.Namespace) -> None:
    translator = Translator.load(flags.run)
    codes = (code for each in translator.card.directions for code in translator.codes(each))
    task = Task.open(flags.task, list(dict.fromkeys(codes)))
    comparisons = list(evaluate(translator, task, flags.beam, flags.set))
    if not comparisons:
        source, target = translator.codes(translator.card.directions[0])
        raise UserError(f"{task.folder} has no test set. Add test.{source} and test.{target}.")
    if flags.json:
        rows = [dataclasses.asdict(c) | {"warnings": c.warnings()} for c in comparisons]
        for row in rows:
            del row["texts"]
        print(json.dumps(rows, indent=1))
    else:
        print("\n\n".join(comparison.report() for comparison in comparisons))
