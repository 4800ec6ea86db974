"""A model's scores beside those of the baselines that need no model."""

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from typing import Self

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.survey import spread
from bdnmt_jax.data.task import Task
from bdnmt_jax.data.views import Direction
from bdnmt_jax.decoding.translator import Translator
from bdnmt_jax.evaluation.collapse import CollapseRates, collapse_rates
from bdnmt_jax.evaluation.scores import Scores, score
from bdnmt_jax.evaluation.systems import COPY, GLOSS, MODEL, REFERENCE, SOURCE, WORD_BY_WORD
from bdnmt_jax.lexicon.word_by_word import word_by_word

_SAMPLES = 3


@dataclasses.dataclass(frozen=True)
class Comparison:
    """One direction on one set of references."""

    name: str
    source: str
    target: str
    lines: int
    scores: dict[str, Scores]  # By system, the model first.
    rates: CollapseRates
    anchored: bool  # Whether the model read the sources with anchors.
    texts: dict[str, Sequence[str]]  # The sources, the references, and each system's output.

    def warnings(self) -> list[str]:
        model, warnings = self.scores[MODEL], self.rates.warnings()
        for system, scores in self.scores.items():
            if scores.chrf > model.chrf:
                return [*warnings, f"The model is worse than {system}, by chrF."]
        return warnings

    def summary(self) -> str:
        """The scores, the collapse rates and any warnings, for the log."""
        systems = "; ".join(f"{n} {s.bleu:.1f} / {s.chrf:.1f}" for n, s in self.scores.items())
        head = f"{self.name} {self.source}→{self.target} BLEU / chrF: {systems}"
        return "\n  ".join([head, self.rates.summary(), *self.warnings()])

    def report(self) -> str:
        """The same as a table, with signatures and a few translations."""
        model = self.scores[MODEL]
        head = f"{self.name}, {self.source}→{self.target}, {self.lines:,} lines"
        rows = [f"{n:<14}{s.bleu:6.1f}{s.chrf:7.1f}" for n, s in self.scores.items()]
        rows = [
            f"{'':<14}{'BLEU':>6}{'chrF':>7}",
            *rows,
            model.bleu_signature,
            model.chrf_signature,
        ]
        if GLOSS in self.texts:  # Beam search may choose the gloss, which would hide a weak model.
            same = sum(map(operator.eq, self.texts[MODEL], self.texts[GLOSS]))
            rows.append(f"{same / self.lines:.0%} of the translations are the same as the gloss's")
        rows += [self.rates.summary(), *self.warnings()]
        for source, translation in zip(
            self.texts[SOURCE][:_SAMPLES], self.texts[MODEL], strict=False
        ):
            rows += [f"{self.source}: {source}", f"{self.target}: {translation}"]
        return "\n  ".join([head, *rows])


@dataclasses.dataclass(frozen=True)
class References:
    """Sources with their references, and the baselines' scores, which never change."""

    name: str
    direction: Direction
    sources: Sequence[str]
    references: Sequence[str]
    outputs: dict[str, Sequence[str]]
    baselines: dict[str, Scores]

    @classmethod
    def read(
        cls,
        task: Task,
        name: str,
        direction: Direction,
        assets: Assets,
        chrf_beta: int,
        max_lines: int | None = None,
    ) -> Self:
        source, target = (view.language for view in direction)
        pairs = task.references(name, assets.languages[source], assets.languages[target])
        sources, references = zip(*spread(pairs, max_lines or len(pairs)), strict=True)
        outputs: dict[str, Sequence[str]] = {}
        if assets.has_lexicon(source, target):
            around, plain = assets.segmentation(source, target).around, assets.word_by_word(source)
            outputs[GLOSS] = around(assets.glosser(source).translate)(sources)
            outputs[WORD_BY_WORD] = around(lambda lines: word_by_word(plain, lines))(sources)
        outputs[COPY] = sources
        baselines = {
            system: score(lines, references, assets.languages[target], chrf_beta)
            for system, lines in outputs.items()
        }
        return cls(name, direction, sources, references, outputs, baselines)

    def compare(self, translator: Translator, beam: int | None) -> Comparison:
        source, target = translator.codes(self.direction)
        output = translator.translate(self.sources, source, target, beam=beam)
        scores = score(output, self.references, target, translator.card.chrf_beta)
        counts = (translator.assets.counts(view.language) for view in self.direction)
        return Comparison(
            name=self.name,
            source=source,
            target=target,
            lines=len(output),
            scores={MODEL: scores, **self.baselines},
            rates=collapse_rates(self.sources, output, *counts),
            anchored=self.direction.source.anchored,
            texts={SOURCE: self.sources, REFERENCE: self.references, MODEL: output, **self.outputs},
        )


def evaluate(
    translator: Translator, task: Task, beam: int | None = None, names: Sequence[str] = ()
) -> Iterator[Comparison]:
    """Scores every trained direction on the named sets, or on all the task's test sets."""
    card = translator.card
    for direction in card.directions:
        for name in names or task.test_sets(*translator.codes(direction)):
            references = References.read(task, name, direction, translator.assets, card.chrf_beta)
            yield references.compare(translator, beam)
