"""Translations that the dictionary lacks, guessed from the company that phrases keep."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float, Int, UInt64
from scipy import sparse

from bdnmt_jax.lexicon.gloss.candidates import Candidates
from bdnmt_jax.lexicon.gloss.corpus import Corpora, Corpus
from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY
from bdnmt_jax.lexicon.gloss.spelling import strip_accents
from bdnmt_jax.lexicon.gloss.vocabulary import (
    MAX_PHRASE,
    NUMBER,
    RESERVED,
    UNKNOWN,
    lengths,
    ngrams,
    unpack,
)

# The words and phrases that are compared.
MAX_UNITS = 3000
MIN_WORD_COUNT = 3
MIN_PHRASE_COUNT = 12
COHESION = 0.1  # A phrase accounts for this share of the uses of its rarest word.

# Their contexts.
CONTEXT_TOKENS = 1_000_000
CONTEXT_PAIRS = 700
WINDOW = 3
ADJACENT_WEIGHT = 0.5

# Similarity is the contexts' cosine, less that of each side's nearest, plus these.
FREQUENCY_WEIGHT = 0.03
OVERLAP_WEIGHT = 0.3
SPELLING_WEIGHT = 0.3
CHANCE_SPELLING = 0.25

# A guess is trusted by TRUST * exp(SHARPNESS * similarity - LOSS_WEIGHT * information lost).
NEIGHBOURS = 6
TRUST = 0.02
SHARPNESS = 30.0
MIN_SIMILARITY = -0.1
LOSS_WEIGHT = 0.8
FREE_INFORMATION = 0.6  # Of the average token's, so the most frequent words may come and go.
REPLACEMENT_NATS = 10.0  # Lost when a phrase trades one well-translated word for another.
MIN_TRUST = 1e-4


@dataclasses.dataclass(frozen=True)
class _WordLinks:
    """The pairs of single words, as fitted so far."""

    words: Int[np.ndarray, "2 links"]
    joint: Float[np.ndarray, "links"]
    backed: Bool[np.ndarray, "links"]
    sizes: tuple[int, int]

    def conditional(self, side: int) -> Float[np.ndarray, "links"]:
        """Each link's probability, given its word on one side."""
        return self.joint / np.bincount(self.words[side], self.joint)[self.words[side]]

    def strengths(self) -> Float[np.ndarray, "links"]:
        return np.maximum(self.conditional(0), self.conditional(1))

    def matrix(self, values: Float[np.ndarray, "links"]) -> sparse.csr_array:
        return sparse.csr_array((values.astype(np.float32), tuple(self.words)), shape=self.sizes)


def add_guesses(
    corpora: Corpora, candidates: Candidates, joint: Float[np.ndarray, "pairs"]
) -> Candidates:
    """Adds pairs with like contexts, and doubts every unlisted pair that loses meaning."""
    single = (lengths(candidates.phrases) == 1).all(0)
    # Line ends and numbers are context too, and stand for themselves.
    links = _WordLinks(
        np.hstack([candidates.phrases[:, single].astype(int), [[BOUNDARY, NUMBER]] * 2]),
        np.append(joint[single], [1, 1]),
        np.append(candidates.backed[single], [False, False]),
        (len(corpora[0].language.vocabulary), len(corpora[1].language.vocabulary)),
    )
    units = _units(corpora[0]), _units(corpora[1])
    if min(map(len, units)) >= NEIGHBOURS:
        candidates = candidates.merge(_nearest(corpora, units, links))
    lost = _information_lost(corpora, candidates.phrases, links) * ~candidates.backed
    trust = candidates.trust * np.exp(-LOSS_WEIGHT * lost)
    return dataclasses.replace(candidates, trust=trust).select(trust > MIN_TRUST)


def _units(corpus: Corpus) -> UInt64[np.ndarray, "units"]:
    """The frequent common words, and the frequent phrases that start and end with one."""
    language = corpus.language
    common = np.array([language.is_common(word) for word in language.vocabulary.words])
    common[: len(RESERVED)] = False
    least = np.where(lengths(corpus.phrases) > 1, MIN_PHRASE_COUNT, MIN_WORD_COUNT)
    phrases, counts = corpus.phrases[corpus.counts >= least], corpus.counts[corpus.counts >= least]
    words = unpack(phrases)
    last = words[np.arange(len(words)), lengths(phrases) - 1]
    rarest = _word_shares(corpus)[words].min(1) * len(corpus.words)
    kept = common[words[:, 0]] & common[last] & (counts >= COHESION * rarest)
    kept &= ~np.isin(words, (UNKNOWN, NUMBER)).any(1)
    return np.sort(phrases[kept][np.argsort(-counts[kept], kind="stable")[:MAX_UNITS]])


def _word_shares(corpus: Corpus) -> Float[np.ndarray, "words"]:
    """Each word's share of the tokens: never zero, and 1 for the padding of a phrase."""
    words = np.arange(len(corpus.language.vocabulary), dtype=np.uint64)
    return corpus.shares(words).clip(min=0.5 / len(corpus.words))


def _nearest(
    corpora: Corpora, units: tuple[UInt64[np.ndarray, "units"], ...], links: _WordLinks
) -> Candidates:
    """Pairs each unit with the few that are most like it."""
    sides = list(zip(corpora, units, strict=True))
    first, second = (_contexts(*sides[side], links, side) for side in (0, 1))
    similarity = first @ second.T
    # Some units are close to everything, so closeness is relative (CSLS, Conneau et al. 2017).
    crowding = [
        np.take_along_axis(similarity, _top(similarity, axis), axis).mean(axis, keepdims=True)
        for axis in (0, 1)
    ]
    similarity -= (crowding[0] + crowding[1]) / 2

    first, second = (np.log(corpus.shares(side), dtype=np.float32) for corpus, side in sides)
    similarity -= FREQUENCY_WEIGHT * np.abs(first[:, None] - second)
    overlap = _own_words(*sides[0]) @ links.matrix(links.strengths()) @ _own_words(*sides[1]).T
    similarity += OVERLAP_WEIGHT * overlap.toarray().clip(max=1)
    letters = _letter_runs(
        [corpus.language.vocabulary.text(unit) for corpus, side in sides for unit in side.tolist()]
    )
    spelling = (letters[: len(units[0])] @ letters[len(units[0]) :].T).toarray()
    similarity += SPELLING_WEIGHT * (spelling - CHANCE_SPELLING).clip(min=0)

    chosen = np.zeros(similarity.shape, bool)
    for axis in (0, 1):
        np.put_along_axis(chosen, _top(similarity, axis), True, axis)
    rows, columns = np.nonzero(chosen & (similarity > MIN_SIMILARITY))
    trust = TRUST * np.exp(SHARPNESS * similarity[rows, columns].astype(float))
    return Candidates(
        np.stack([units[0][rows], units[1][columns]]), trust.clip(max=1), np.zeros(len(rows), bool)
    )


def _top(similarity: Float[np.ndarray, "units units"], axis: int) -> Int[np.ndarray, "_ _"]:
    return np.argpartition(similarity, -NEIGHBOURS, axis).take(range(-NEIGHBOURS, 0), axis)


def _contexts(
    corpus: Corpus, units: UInt64[np.ndarray, "units"], links: _WordLinks, side: int
) -> Float[np.ndarray, "units features"]:
    """What comes before, after and around each unit, in terms of links that both sides share."""
    strongest = np.argsort(-links.joint, kind="stable")[:CONTEXT_PAIRS]
    to_links = sparse.csr_array(
        (links.conditional(side)[strongest], (links.words[side, strongest], range(len(strongest)))),
        shape=(links.sizes[side], len(strongest)),
        dtype=np.float32,
    )
    words = corpus.words[:CONTEXT_TOKENS]
    background = np.bincount(words, minlength=links.sizes[side]) @ to_links
    background = (background / background.sum()).astype(np.float32)
    phrases = ngrams(words)
    places = np.searchsorted(units, phrases).clip(max=len(units) - 1)
    extents, starts = np.nonzero(units[places] == phrases)
    owners, ends = places[extents, starts], starts + extents
    lines = np.cumsum(words == BOUNDARY) - (words == BOUNDARY)

    def count(positions: Int[np.ndarray, "uses"], within_line: bool) -> sparse.csr_array:
        positions = positions % len(words)
        weights = (lines[positions] == lines[starts]) | (not within_line)
        shape = len(units), links.sizes[side]
        return sparse.csr_array((weights, (owners, words[positions])), shape, np.float32)

    def describe(counts: sparse.csr_array) -> Float[np.ndarray, "units links"]:
        observed = (counts @ to_links).toarray()
        surprise = np.log1p(observed / (observed.sum(1, keepdims=True) * background + 1))
        return _unit_rows(surprise - surprise.mean(0))

    around = sum(
        count(starts - distance, True) + count(ends + distance, True)
        for distance in range(1, WINDOW + 1)
    )
    before, after = describe(count(starts - 1, False)), describe(count(ends + 1, False))
    return _unit_rows(
        np.hstack([ADJACENT_WEIGHT * before, ADJACENT_WEIGHT * after, describe(around)])
    )


def _unit_rows(matrix: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    return matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-6)


def _own_words(corpus: Corpus, units: UInt64[np.ndarray, "units"]) -> sparse.csr_array:
    """Each unit as a unit vector of its words, in which rare words weigh most."""
    words, shares = unpack(units), _word_shares(corpus)
    weights = _unit_rows(-np.log(shares[words]))
    rows, places = np.nonzero(words)
    entries = weights[rows, places], (rows, words[rows, places])
    return sparse.csr_array(entries, (len(units), len(shares)), np.float32)


def _letter_runs(units: list[list[str]]) -> sparse.csr_array:
    """Each longer word as a unit vector of its runs of two and three letters; others as zero."""
    ids: dict[str, int] = {}
    rows, columns = [], []
    for row, (word, *more) in enumerate(units):
        if len(word) > 3 and not more:
            bare = "^" + strip_accents(word)
            runs = dict.fromkeys(bare[i : i + n] for n in (2, 3) for i in range(len(bare) - n + 1))
            rows += [row] * len(runs)
            columns += [ids.setdefault(run, len(ids)) for run in runs]
    weights = np.bincount(rows, minlength=1)[rows] ** -0.5
    return sparse.csr_array((weights, (rows, columns)), (len(units), len(ids)), np.float32)


def _information_lost(
    corpora: Corpora, phrases: UInt64[np.ndarray, "2 pairs"], links: _WordLinks
) -> Float[np.ndarray, "pairs"]:
    """The nats, in each pair, of words that the dictionary explains and the other side lacks.

    `dogs` and `enfants` keep the same company, but each already has a translation.
    """
    words = unpack(phrases[0]).astype(int), unpack(phrases[1]).astype(int)
    matrix = links.matrix(np.maximum(links.strengths(), links.backed))
    rows, columns = np.repeat(words[0], MAX_PHRASE, 1), np.tile(words[1], MAX_PHRASE)
    lost = np.zeros(len(rows))
    if not len(rows):
        return lost
    linked = matrix[rows.ravel(), columns.ravel()].reshape(-1, MAX_PHRASE, MAX_PHRASE)
    replaced = np.ones(len(rows))
    for side in (0, 1):
        shares = _word_shares(corpora[side])
        explained = np.bincount(links.words[side], links.joint * links.backed, len(shares)) / shares
        unmatched = explained.clip(max=1)[words[side]] * (1 - linked.max(2 - side))
        nats = -np.log(shares)
        lost += (
            unmatched * (nats - FREE_INFORMATION * shares @ nats).clip(min=0)[words[side]]
        ).sum(1)
        replaced *= unmatched.max(1)
    # However frequent, `woman` does not become `homme` as part of a phrase.
    return lost + REPLACEMENT_NATS * replaced * (lengths(phrases).max(0) > 1)
