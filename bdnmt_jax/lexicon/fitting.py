"""Fits a dictionary to two unrelated corpora. docs/gloss.md describes the method."""

from collections.abc import Sequence

import numpy as np

from bdnmt_jax.lexicon.gloss.candidates import find_candidates
from bdnmt_jax.lexicon.gloss.corpus import Corpus
from bdnmt_jax.lexicon.gloss.guesses import add_guesses
from bdnmt_jax.lexicon.gloss.phrases import Options, extract_pairs, phrase_options
from bdnmt_jax.lexicon.gloss.vocabulary import UNKNOWN, lengths
from bdnmt_jax.lexicon.gloss.weights import PairModel
from bdnmt_jax.lexicon.glossing import Glosser
from bdnmt_jax.lexicon.lexicon import Lexicon

# Tokens translated each way in each round. Frequent words settle in the small ones.
DRAFT_ROUNDS = (10_000, 10_000)
FINAL_ROUNDS = (10_000, 10_000, 15_000, 20_000, 30_000, 60_000)
PHRASE_TOKENS = 200_000
LOOKUP_SCORE = 3.0  # Offsets some of what the language model charges for an unknown word.
MIN_PROBABILITY = 0.01  # Of a translation in the fitted lexicon.


def fit_glossers(
    lexicons: tuple[Lexicon, Lexicon],
    corpora: tuple[Sequence[str], Sequence[str]],
    languages: tuple[str, str],
) -> tuple[Glosser, Glosser]:
    """The glossers from language 0 to language 1 and back. `lexicons` are in the same order."""
    first, second = (Corpus(languages[i], corpora[i], lexicons[i].entries) for i in (0, 1))
    draft = PairModel((first, second), find_candidates(lexicons, first.language, second.language))
    draft.fit(DRAFT_ROUNDS)
    model = PairModel(draft.corpora, add_guesses(draft.corpora, draft.candidates, draft.joint))
    model.fit(FINAL_ROUNDS)

    found = []
    for side, corpus in enumerate(model.corpora):
        table = model.table(side)
        found.append(extract_pairs(table, model.translate(side, table, corpus.read(PHRASE_TOKENS))))
    forward, backward = (
        Glosser(
            model.corpora[side].language,
            model.corpora[1 - side].language,
            model.corpora[1 - side].model,
            model.table(side, phrases, _lookups(model, side)),
            lexicons[side],
            _fitted_lexicon(model, side),
        )
        for side, phrases in enumerate(phrase_options(model.corpora, found))
    )
    return forward, backward


def _lookups(model: PairModel, side: int) -> Options:
    """Lets a word that has only guesses be looked up or copied, where no guess fits."""
    phrases = model.candidates.phrases[side]
    words = np.setdiff1d(phrases[lengths(phrases) == 1], phrases[model.candidates.backed])
    return Options(words, np.full_like(words, UNKNOWN), np.full(len(words), LOOKUP_SCORE))


def _fitted_lexicon(model: PairModel, side: int) -> Lexicon:
    """The pairs that the dictionary backs, with their probabilities among all pairs."""
    source, target = model.corpora[side].language, model.corpora[1 - side].language
    probabilities = model.conditional(side)
    kept = np.flatnonzero(model.candidates.backed & (probabilities >= MIN_PROBABILITY))
    entries: dict[str, dict[str, float]] = {}
    for index in kept[np.argsort(-probabilities[kept], kind="stable")]:
        phrases = model.candidates.phrases[:, index].tolist()
        headword = source.spelling.join(source.write(phrases[side])).lower()
        translation = target.spelling.join(target.write(phrases[1 - side]))
        entries.setdefault(headword, {})[translation] = round(float(probabilities[index]), 4)
    return Lexicon(entries)
