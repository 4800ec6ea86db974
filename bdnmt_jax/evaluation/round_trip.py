"""A score that needs no references, and that copying cannot win."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence

from bdnmt_jax.evaluation.collapse import CollapseRates, collapse_rates, foreign_share
from bdnmt_jax.evaluation.scores import score
from bdnmt_jax.lexicon.segmentation import Translate


@dataclasses.dataclass(frozen=True)
class RoundTrip:
    score: float
    rates: CollapseRates


def round_trip(
    lines: Sequence[str],
    language: str,
    translations: Sequence[str],
    backs: Sequence[Translate],
    source_counts: Mapping[str, int],
    target_counts: Mapping[str, int],
) -> RoundTrip:
    """The chrF of `lines` translated there and back, discounted for what was left untranslated.

    It is a mean over the ways back, since a model can learn to undo its own mistakes.
    A copier's round trip is perfect, so the score falls twice as fast as the share of
    source-language words in the translations rises, and is 0 from one half on.
    """
    fidelity = statistics.fmean(score(back(translations), lines, language).chrf for back in backs)
    untranslated = foreign_share(translations, source_counts, target_counts)
    rates = collapse_rates(lines, translations, source_counts, target_counts)
    return RoundTrip(fidelity * max(0.0, 1 - 2 * untranslated), rates)
