"""Lets the gloss compete with the model's hypotheses, and its language model judge them all.

A small model is the better of the two on text like its own, and much the worse on other text. Its
confidence tells which is the case. The weights were chosen on several pairs' `valid` at once.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY
from bdnmt_jax.lexicon.glossing import Glosser

GUIDANCE = 2.0  # What beam search adds to the logit of a piece that continues as the gloss does.
GLOSS_SCORE = -0.3  # The mean log-probability that the model must beat.
FLUENCY_WEIGHT = 0.4
WORD_REWARD = 3.5  # Keeps the language model from favouring whatever is shortest.
# The model cannot see what a slot holds, nor past a cut in a long sentence.
SLOT_PENALTY, CUT_PENALTY = 1.0, 10.0


def rescore(
    glosser: Glosser,
    candidates: Sequence[Sequence[str]],
    scores: Float[np.ndarray, "sentences candidates"],
    pieces: Int[np.ndarray, "sentences"],
    slots: Int[np.ndarray, "sentences"],
    cuts: Int[np.ndarray, "sentences"],
) -> Float[np.ndarray, "sentences candidates"]:
    """A score for each piece. Each sentence's last candidate is its gloss, of `pieces` pieces."""
    fluency = _fluency(glosser, [text for texts in candidates for text in texts])
    gains = FLUENCY_WEIGHT * fluency.reshape(scores.shape)
    gains[:, :-1] -= (SLOT_PENALTY * slots + CUT_PENALTY * cuts)[:, None]
    return scores + gains / pieces[:, None]


def _fluency(glosser: Glosser, lines: Sequence[str]) -> Float[np.ndarray, "lines"]:
    words = glosser.target.vocabulary.encode(map(glosser.target.tokenise, lines))
    totals = np.cumsum(glosser.model.score(words) + WORD_REWARD, dtype=float)
    return np.diff(totals[words == BOUNDARY], prepend=0)
