"""Weighs candidate pairs by translating each corpus and counting the pairs that were used."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.lexicon.gloss.candidates import Candidates
from bdnmt_jax.lexicon.gloss.corpus import Corpora
from bdnmt_jax.lexicon.gloss.order import count_swaps, swap_scores
from bdnmt_jax.lexicon.gloss.phrase_table import COPY, PhraseTable, Steps
from bdnmt_jax.lexicon.gloss.phrases import Options, build_table, score_options
from bdnmt_jax.lexicon.gloss.search import search
from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY, RESERVED, UNKNOWN, distinct_pairs, lengths

PRIOR_USES = 2.0  # The prior counts as this many uses of each source phrase.
PRIOR_INSERTIONS = 0.1
DECAY = 0.5  # Of the counts, from one round to the next.
TRUST_WEIGHT = 0.2  # Trust stays in the score, or a fluent wrong guess would confirm itself.
BALANCING_PASSES = 4


class PairModel:
    """One joint distribution over pairs that serves both directions, fitted by online hard EM.

    `side` is always the language that is translated from.
    """

    def __init__(self, corpora: Corpora, candidates: Candidates) -> None:
        shares = np.stack([corpora[side].shares(candidates.phrases[side]) for side in (0, 1)])
        seen = (shares[0] > 0) & (shares[1] > 0)
        self.corpora, self.candidates = corpora, candidates.select(seen)
        self._phrases, self._shares = self.candidates.phrases, shares[:, seen]
        self._groups = [np.unique(side, return_inverse=True)[1] for side in self._phrases]
        self._prior = self._balance(self.candidates.trust * np.sqrt(self._shares.prod(0)))
        self.joint = self._prior  # Uses of each pair, as a share of the tokens.
        self._uses = np.zeros(self._phrases.shape)
        self._tokens = np.zeros(2)
        self._swaps = [np.zeros((2, 2, len(corpus.language.vocabulary))) for corpus in corpora]

    def fit(self, rounds: Sequence[int]) -> None:
        """Each round translates that many tokens each way."""
        for tokens in rounds:
            estimates = self._estimate(0, tokens), self._estimate(1, tokens)
            # The geometric mean keeps only what the directions agree on.
            self.joint = np.sqrt(estimates[0] * estimates[1])

    def conditional(self, side: int) -> Float[np.ndarray, "pairs"]:
        """The probability of each pair, given its phrase on one side."""
        return self.joint / self._totals(side, self.joint)

    def table(self, side: int, *more: Options) -> PhraseTable:
        """The pairs as they are weighed now, and any further options."""
        doubt = np.log(self.candidates.trust.clip(max=1)) * (self._phrases != EMPTY).all(0)
        options = score_options(
            self._phrases[side],
            self._phrases[1 - side],
            self.joint / self._shares[side],
            self.joint / self._shares[1 - side],
            TRUST_WEIGHT * doubt,
        )
        swaps = swap_scores(self._swaps[side], self.corpora[side].model.classes)
        return build_table([options, *more], swaps, self.corpora[1 - side].model)

    def translate(self, side: int, table: PhraseTable, words: Int[np.ndarray, "tokens"]) -> Steps:
        """Searches some of one corpus. A word without a row counts as unknown."""
        copies = np.where(words < len(RESERVED), words, UNKNOWN)
        return search(table, self.corpora[1 - side].model, words, copies)

    def _totals(self, side: int, values: Float[np.ndarray, "pairs"]) -> Float[np.ndarray, "pairs"]:
        """For each pair, the sum over all that share its phrase on one side."""
        return np.bincount(self._groups[side], values)[self._groups[side]]

    def _balance(self, joint: Float[np.ndarray, "pairs"]) -> Float[np.ndarray, "pairs"]:
        """Scales pairs towards the frequencies of both their phrases, and never beyond either."""
        for _ in range(BALANCING_PASSES):
            for side in (0, 1):
                ratios = self._shares[side] / self._totals(side, joint)
                joint = joint * np.where(self._phrases[side] == EMPTY, 1, np.sqrt(ratios))
        for side in (0, 1):
            joint = joint * (self._shares[side] / self._totals(side, joint)).clip(max=1)
        return joint

    def _estimate(self, side: int, tokens: int) -> Float[np.ndarray, "pairs"]:
        """Translates some more of one corpus, and returns the joint as that side sees it."""
        table, words = self.table(side), self.corpora[side].read(tokens)
        steps = self.translate(side, table, words)
        sources, targets = table.phrases(steps.rows[steps.rows != COPY])
        used = np.stack([targets, sources] if side else [sources, targets])
        _, index = distinct_pairs(np.hstack([self._phrases, used]))
        pairs, uses = np.split(index, [len(self.joint)])
        self._uses[side] = DECAY * self._uses[side] + np.bincount(uses, minlength=len(pairs))[pairs]
        self._tokens[side] = DECAY * self._tokens[side] + len(words)
        self._swaps[side] = DECAY * self._swaps[side] + count_swaps(table, words, steps)

        uses, shares, sizes = self._uses[side], self._shares[side], lengths(self._phrases[side])
        # A longer phrase is often translated word by word, so it had more chances than uses.
        chances = np.where(sizes == 1, self._totals(side, uses), shares * self._tokens[side])
        estimate = (uses * shares + PRIOR_USES * self._prior) / (chances + PRIOR_USES)
        return np.where(sizes == 0, (uses + PRIOR_INSERTIONS) / self._tokens[side], estimate)
