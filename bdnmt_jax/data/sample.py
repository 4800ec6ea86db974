"""A synthetic English-French task, so that training can run offline and in minutes."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

from bdnmt_jax.data import sample_words
from bdnmt_jax.data.sample_grammar import Grammar, rows, word_forms
from bdnmt_jax.text.lines import write_lines

PARALLEL_SIZES = {"test": 200, "valid": 200, "train": 1000}
MIN_WORDS, MAX_WORDS = 4, 14


def write_sample(folder: Path, lines: int = 3000) -> None:
    """Writes a task folder with `lines` monolingual sentences a side, the same on every call."""
    folder.mkdir(parents=True, exist_ok=True)
    sentences = _distinct_sentences()
    for name, size in PARALLEL_SIZES.items():
        english, french = zip(*itertools.islice(sentences, size), strict=True)
        write_lines(folder / f"{name}.en", english)
        write_lines(folder / f"{name}.fr", french)
    for side, language in enumerate(("en", "fr")):
        pairs = itertools.islice(sentences, lines)
        write_lines(folder / f"mono.{language}", (pair[side] for pair in pairs))
    write_lines(folder / "dictionary.en-fr.txt", map("\t".join, _dictionary()))


def _distinct_sentences() -> Iterator[tuple[str, str]]:
    grammar = Grammar(seed=0)
    seen: set[str] = set()
    while True:
        pair = grammar.sentence()
        fits = all(MIN_WORDS <= len(side.split()) <= MAX_WORDS for side in pair)
        if fits and seen.isdisjoint(pair):
            seen.update(pair)
            yield pair


def _dictionary() -> list[tuple[str, ...]]:
    """Like a real one, it lacks some forms and most function words, and has misleading senses."""
    generator = random.Random(0)
    entries = rows(sample_words.FUNCTION_WORDS) + rows(sample_words.OTHER_SENSES)
    for citation, *inflected in dict.fromkeys(map(tuple, word_forms())):
        kept = [citation, *(form for form in inflected if generator.random() < 0.7)]
        entries += [(form.english, form.french) for form in kept]
    entries = list(dict.fromkeys(entries))
    generator.shuffle(entries)  # So that a word's first translation need not be its best.
    return sorted(entries, key=lambda entry: entry[0])
