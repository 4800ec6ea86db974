"""Fits a dictionary to two unrelated corpora, by translating each and counting what was used."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt64

from bdnmt_jax.lexicon.candidates import Candidates, find_candidates
from bdnmt_jax.lexicon.glossing import Glosser
from bdnmt_jax.lexicon.language import Language, fit_language
from bdnmt_jax.lexicon.language_model import BOUNDARY, LanguageModel
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.search import COPY, PhraseTable, Steps, search
from bdnmt_jax.lexicon.vocabulary import *

WORD_ROUNDS = (10_000, 10_000, 15_000, 20_000, 30_000, 60_000)  # Tokens translated, each way.
PHRASE_ROUNDS = (200_000,)
PRIOR = 2.0
DECAY = 0.5
MEAN = 0.0
OPTIONS = 20
OPTION_MARGIN = 7.0
INSERTIONS = 10
BONUS = 0.5
CHANNEL = 1.0
DIRECT = 0.0
SWAP_PRIOR = 0.1
SWAP_COUNT = 4
PH_MIN = 2
PH_OWN = 0.3
PH_CHANNEL = 1.0
PH_DIRECT = 0.3
PH_BONUS = 0.5
PH_PENALTY = 0.0
PH_DISCOUNT = 1.0
HOOK = None


class Corpus:
    def __init__(self, language: Language, words: Int[np.ndarray, " tokens"]) -> None:
        self.language, self.words = language, words
        self.size = max(len(words), 1)
        self.phrases, self.counts = np.unique(ngrams(words), return_counts=True)
        self.ends = np.concatenate([[0], np.flatnonzero(words == BOUNDARY) + 1])
        self.line = 0

    def count(self, phrases):
        place = np.searchsorted(self.phrases, phrases).clip(max=len(self.phrases) - 1)
        return np.where(
            phrases == EMPTY, self.size, self.counts[place] * (self.phrases[place] == phrases)
        )

    def sample(self, tokens):
        start = self.ends[self.line]
        turned = np.roll(self.words, -start)
        ends = np.flatnonzero(turned[:tokens] == BOUNDARY)
        self.line = (self.line + len(ends)) % (len(self.ends) - 1)
        return turned[: ends[-1] + 1]


def fit_glossers(
    lexicons: tuple[Lexicon, Lexicon],
    corpora: tuple[Sequence[str], Sequence[str]],
    languages: tuple[str, str],
) -> tuple[Glosser, Glosser]:
    """The glossers from language 0 to language 1 and back; `lexicons` are in the same order."""
    sides = [Corpus(*fit_language(languages[s], corpora[s], lexicons[s].entries)) for s in (0, 1)]
    candidates = find_candidates(lexicons, (sides[0].language, sides[1].language))
    return fit_rest(lexicons, sides, candidates)


def fit_rest(lexicons, sides, candidates):
    counts = np.stack([sides[s].count(candidates.phrases[s]) for s in (0, 1)])
    seen = (counts > 0).all(0)
    pairs, trust, counts = candidates.phrases[:, seen], candidates.trust[seen], counts[:, seen]
    groups = [np.unique(pairs[s], return_inverse=True)[1] for s in (0, 1)]
    shares = counts / np.array([[side.size] for side in sides])
    prior = trust * np.sqrt(shares[0] * shares[1])
    for _ in range(20):
        for s in (0, 1):
            ratio = shares[s] / np.bincount(groups[s], prior)[groups[s]]
            prior *= np.where(pairs[s] == EMPTY, 1, ratio) ** 0.5 if _ < 4 else np.minimum(ratio, 1)
    joint = prior
    used = np.zeros(pairs.shape)
    tokens_read = np.zeros(2)
    swaps = [np.zeros((2, 2, len(side.language.vocabulary))) for side in sides]
    noise = np.random.default_rng(0)

    def word_table(s):
        scores = (
            CHANNEL * np.log(joint / shares[1 - s])
            + DIRECT * np.log(joint / shares[s]) * (pairs[s] != EMPTY)
            + BONUS * lengths(pairs[1 - s])
        )
        return make_table(pairs[s], pairs[1 - s], scores, swaps[s], sides[1 - s].language.model)

    for number, tokens in enumerate(WORD_ROUNDS):
        estimates = []
        for s in (0, 1):
            table, rows = word_table(s)
            words = sides[s].sample(tokens)
            steps = translate(table, sides, s, words, noise)
            used[s] = DECAY * used[s] + np.bincount(
                rows[steps.rows[steps.rows != COPY]], minlength=len(joint)
            )
            tokens_read[s] = DECAY * tokens_read[s] + len(words)
            swaps[s] = DECAY * swaps[s] + count_swaps(table, words, steps, swaps[s].shape[-1])
            single = lengths(pairs[s]) == 1
            chances = np.where(
                single, np.bincount(groups[s], used[s])[groups[s]], shares[s] * tokens_read[s]
            )
            estimate = (used[s] + PRIOR * prior / shares[s]) / (chances + PRIOR) * shares[s]
            estimate = np.where(pairs[s] == EMPTY, (used[s] + 0.1) / tokens_read[s], estimate)
            estimates.append(estimate)
            other = estimates[0] if s else joint
        joint = (1 - MEAN) * np.sqrt(estimates[0] * estimates[1]) + MEAN * (
            estimates[0] + estimates[1]
        ) / 2
    tables = [word_table(s)[0] for s in (0, 1)]

    def glossers():
        result = []
        for s in (0, 1):
            probability = joint / np.bincount(groups[s], joint)[groups[s]]
            source, target = sides[s].language, sides[1 - s].language
            fitted = {}
            for index in np.flatnonzero(candidates.backed[seen] & (probability > 0.01)):
                a = source.spelling.join(source.vocabulary.text(int(pairs[s, index])))
                b = target.spelling.join(
                    [
                        target.spelling.cases.get(w, w)
                        for w in target.vocabulary.text(int(pairs[1 - s, index]))
                    ]
                )
                fitted.setdefault(a, {})[b] = round(float(probability[index]), 4)
            result.append(Glosser(source, target, tables[s], lexicons[s], Lexicon(fitted)))
        return tuple(result)

    if HOOK:
        HOOK("words", glossers())

    for tokens in PHRASE_ROUNDS:
        found = []
        for s in (0, 1):
            words = sides[s].sample(tokens)
            steps = translate(tables[s], sides, s, words, None)
            found.append((extract(tables[s], steps)[:: 1 - 2 * s], len(words)))
        both = np.concatenate([f for f, _ in found], axis=1)
        keys, inverse = zip(*(np.unique(side, return_inverse=True) for side in both))
        unique, index = np.unique(inverse[0] * len(keys[1]) + inverse[1], return_inverse=True)
        ids = np.stack(np.divmod(unique, len(keys[1])))
        phrases = np.stack([keys[s][ids[s]] for s in (0, 1)])
        cut = found[0][0].shape[1]
        c = np.stack(
            [np.bincount(part, minlength=len(unique)) for part in (index[:cut], index[cut:])]
        )
        real = np.stack([sides[s].count(keys[s])[ids[s]] for s in (0, 1)])
        size = lengths(phrases)
        for s in (0, 1):
            t = 1 - s
            mixed = c[t] + PH_OWN * c[s]
            keep = (size.max(0) > 1) & (c[t] >= PH_MIN) & (real[s] > 0)
            total_s = np.bincount(ids[s], mixed)[ids[s]]
            total_t = np.bincount(ids[t], mixed)[ids[t]]
            m = mixed[keep] - PH_DISCOUNT
            scores = (
                PH_CHANNEL * np.log(m / total_t[keep])
                + PH_DIRECT * np.log(m / total_s[keep])
                + PH_BONUS * size[t][keep]
                - PH_PENALTY * (size[s][keep] - 1)
            )
            word_scores = (
                PH_CHANNEL * np.log(joint / shares[t])
                + PH_DIRECT * np.log(joint / shares[s]) * (pairs[s] != EMPTY)
                + PH_BONUS * lengths(pairs[t])
            )
            tables[s] = make_table(
                np.concatenate([pairs[s], phrases[s][keep]]),
                np.concatenate([pairs[t], phrases[t][keep]]),
                np.concatenate([word_scores, scores]),
                swaps[s],
                sides[t].language.model,
            )[0]
        if HOOK:
            HOOK("phrases", glossers())
    return glossers()


def translate(table, sides, s, words, noise):
    copies = np.minimum(words, np.where(words == NUMBER, NUMBER, UNKNOWN))
    return search(table, sides[1 - s].language.model, words, copies, noise)


def extract(table, steps):
    real = steps.rows != COPY
    sources, targets = table.sources[steps.rows] * real, table.targets[steps.rows] * real
    spans, sizes = lengths(sources), lengths(targets)
    first = np.flatnonzero(real)
    low, high = np.full(len(first), 1 << 40), np.zeros(len(first), int)
    covered, size = np.zeros(len(first), int), np.zeros(len(first), int)
    source, target = np.zeros(len(first), np.uint64), np.zeros(len(first), np.uint64)
    found = []
    step = first
    while len(step):
        start, span = steps.starts[step], spans[step]
        new_low = np.where(span > 0, np.minimum(low, start), low)
        high = np.where(span > 0, np.maximum(high, start + span), high)
        source = source << (np.where(covered > 0, low - new_low, 0).clip(0, 3) * WORD_BITS).astype(
            np.uint64
        )
        source = append(source, (start - new_low).clip(0, 3), sources[step])
        target = append(target, size.clip(0, 3), targets[step])
        low, covered, size = new_low, covered + span, size + sizes[step]
        alive = real[step] & (high - low <= MAX_PHRASE) & (size <= MAX_PHRASE)
        whole = alive & (high - low == covered) & (size > 0)
        found.append(np.stack([source[whole], target[whole]]))
        step, low, high, covered, size, source, target = (
            x[alive] for x in (step + 1, low, high, covered, size, source, target)
        )
    return np.concatenate(found, axis=1)


def count_swaps(table, words, steps, size):
    real = steps.rows != COPY
    spans = np.where(real, lengths(table.sources[steps.rows]), 1)
    visible = np.repeat(~real | (table.targets[steps.rows] != EMPTY), spans)
    order = np.repeat(steps.starts - spans.cumsum() + spans, spans) + np.arange(len(words))
    order = order[visible]
    rank = np.argsort(order)
    kept = words[order[rank]]
    swapped = rank[:-1] > rank[1:]
    return np.array(
        [
            [np.bincount(side[swapped == flag], minlength=size) for flag in (True, False)]
            for side in (kept[:-1], kept[1:])
        ]
    )


def make_table(sources, targets, scores, swaps, model):
    estimates = scores.astype(np.float32)
    words, sizes = unpack(targets).astype(np.int32), lengths(targets)
    estimates += (
        UNIGRAMS[id(model)][words[:, 0]] * (sizes > 0)
        if id(model) in UNIGRAMS
        else model.log_probabilities[words[:, 0]] * (sizes > 0)
    )
    states = words[:, 0].copy()
    for place in range(1, MAX_PHRASE):
        longer = np.flatnonzero(sizes > place)
        gains, states[longer] = model.advance(states[longer], words[longer, place])
        estimates[longer] += gains
    rows = np.lexsort((-estimates, sources))
    first = np.searchsorted(sources[rows], sources[rows])
    rank = np.arange(len(rows)) - first
    rows = rows[
        (rank < np.where(sources[rows] == EMPTY, INSERTIONS, OPTIONS))
        & (estimates[rows] > estimates[rows[first]] - OPTION_MARGIN)
    ]
    base = (swaps[0, 0].sum() + 100 * SWAP_PRIOR) / (swaps[0, 1].sum() + 100)
    odds = np.log((swaps[:, 0] + SWAP_COUNT * base) / (swaps[:, 1] + SWAP_COUNT)) - np.log(base) / 2
    odds = np.minimum(odds, SWAP_MAX).astype(np.float32)
    return PhraseTable(
        sources[rows],
        targets[rows],
        scores[rows].astype(np.float32),
        estimates[rows],
        odds[0],
        odds[1],
    ), rows


UNIGRAMS = {}
SWAP_MAX = 0.5
