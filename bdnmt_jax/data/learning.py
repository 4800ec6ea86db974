"""Learns a run's assets from its text: segmenters, word counts, the tokenizer and the lexicons."""

import logging
import math
import random
from collections.abc import Sequence

from ml_collections import ConfigDict

from bdnmt_jax.data.assets import Assets
from bdnmt_jax.data.corpus import Corpus, language_lines
from bdnmt_jax.data.coverage import UselessDictionary, checked_lexicons
from bdnmt_jax.data.pseudo_parallel import PseudoParallel
from bdnmt_jax.data.survey import survey
from bdnmt_jax.data.task import Task
from bdnmt_jax.lexicon.fitting import fit_glossers
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.synonyms import expand_synonyms
from bdnmt_jax.lexicon.word_by_word import most_frequent
from bdnmt_jax.text.segmenter import Segmenter
from bdnmt_jax.text.subwords import Tokenizer, least_size
from bdnmt_jax.text.vocabularies import open_vocabulary

logger = logging.getLogger(__name__)


def learn_assets(
    config: ConfigDict,
    task: Task,
    corpora: Sequence[Corpus],
    assets: Assets,
    tokenizer: Tokenizer | None,
) -> PseudoParallel:
    """Fills the folder of `assets`. Returns what makes pseudo text from the same dictionary."""
    lexicons = _lexicons(config, task, corpora)
    samples = _survey(task, corpora, lexicons, assets)
    lexicons = assets.segmentation(0, 1).split_lexicons(lexicons)
    pseudo = PseudoParallel(lexicons[0], config.lexicon.pseudo == "sampled")
    if given := config.pretrained or config.tokenizer.model:
        tokenizer = _trim_vocabulary(given, config.tokenizer.size, samples, lexicons, task)
    tokenizer = tokenizer or _train_tokenizer(config, corpora, samples, assets, pseudo)
    logger.info("The tokenizer has %s pieces", f"{tokenizer.size:,}")
    assets.save_tokenizer(tokenizer)
    if lexicons[0]:
        _fit_lexicons(config.lexicon, lexicons, samples, assets)
    return pseudo


def needs_dictionary(config: ConfigDict) -> bool:
    return any(
        each.text.glossed or each.text.pseudo or any(view.anchored for view in each.views)
        for stage in config.stages
        for each in stage.objectives
    )


def _lexicons(config: ConfigDict, task: Task, corpora: Sequence[Corpus]) -> tuple[Lexicon, Lexicon]:
    texts = {task.languages[side]: language_lines(side, corpora, task) for side in (0, 1)}
    try:
        lexicons = checked_lexicons(task, texts, config.data.dictionaries)
    except UselessDictionary as error:
        if needs_dictionary(config):
            raise
        logger.warning("%s This config needs no dictionary, so it goes on without.", error)
        return Lexicon({}), Lexicon({})
    if config.lexicon.synonyms:
        return expand_synonyms(*lexicons), expand_synonyms(*lexicons[::-1])
    return lexicons


def _survey(
    task: Task, corpora: Sequence[Corpus], lexicons: tuple[Lexicon, Lexicon], assets: Assets
) -> list[list[str]]:
    """Saves each language's segmenter and word counts, and returns a sample of its split lines."""
    assets.folder.mkdir()
    samples = []
    for language in range(len(task.languages)):
        counts, sample = survey(language_lines(language, corpora, task))
        if segmenter := Segmenter.fit(sample, lexicons[language].entries if language < 2 else ()):
            logger.info("Splitting %s into words", task.languages[language])
            assets.save_segmenter(language, segmenter)
            counts, sample = survey(map(segmenter.split, language_lines(language, corpora, task)))
        assets.save_counts(language, counts)
        samples.append(sample)
    return samples


def _train_tokenizer(
    config: ConfigDict,
    corpora: Sequence[Corpus],
    samples: list[list[str]],
    assets: Assets,
    pseudo: PseudoParallel,
) -> Tokenizer:
    if any(corpus.pseudo for corpus in corpora):
        first, second, *others = samples
        samples = [first, second + pseudo.translate(first, random.Random(0)), *others]
    words = sum(sum(assets.counts(language).values()) for language in range(len(samples)))
    size = config.tokenizer.size or _vocabulary_size(words, samples)
    return Tokenizer.train(samples, size, config.tokenizer.algorithm)


def _trim_vocabulary(
    name: str, size: int, samples: list[list[str]], lexicons: tuple[Lexicon, Lexicon], task: Task
) -> Tokenizer:
    """Anchors and glosses bring in words that the corpora lack, so the dictionary counts too."""
    texts = dict(zip(task.languages, samples, strict=True))
    for code, lexicon in zip(task.languages, lexicons[::-1], strict=False):
        texts[code] = [*texts[code], *set().union(*lexicon.entries.values())]
    return open_vocabulary(name).trimmed(texts, size)


def _fit_lexicons(
    settings: ConfigDict,
    lexicons: tuple[Lexicon, Lexicon],
    samples: list[list[str]],
    assets: Assets,
) -> None:
    pair = assets.languages[0], assets.languages[1]
    glossers = fit_glossers(lexicons, (samples[0], samples[1]), pair)
    for language, (lexicon, glosser) in enumerate(zip(lexicons, glossers, strict=True)):
        simple = most_frequent(lexicon, assets.counts(1 - language))
        anchors = glosser.anchors(settings.confidence) if settings.anchors == "fitted" else simple
        assets.save_lexicons(language, glosser, simple, anchors)


def _vocabulary_size(words: int, samples: list[list[str]]) -> int:
    """Grows with the square root of the corpus, so that a piece's count grows with it too."""
    merges = min(max(6 * math.sqrt(words), 500), 32_000)
    return 128 * math.ceil((least_size(samples) + merges) / 128)
