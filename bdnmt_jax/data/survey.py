"""One streaming pass over a corpus, for its word counts and a sample of its lines."""

import collections
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from bdnmt_jax.text.words import TOKEN

Item = TypeVar("Item")

# The tokenizer and the lexicon learn from a sample of this many lines of each language, and no
# more are glossed. Memory and time then stay bounded on a large corpus.
SAMPLE_LINES = 200_000
_CHUNK_LINES = 20_000


def survey(lines: Iterable[str]) -> tuple[collections.Counter[str], list[str]]:
    """The counts of all lower-cased tokens, and `sample_lines`."""
    counts: collections.Counter[str] = collections.Counter()

    def counted(chunk: list[str]) -> list[str]:
        # Counting space-separated forms first leaves the slower pattern few strings to split.
        for form, count in collections.Counter(" ".join(chunk).lower().split()).items():
            for token in [form] if form.isalpha() else TOKEN.findall(form):
                counts[token] += count
        return chunk

    return counts, sample_lines(itertools.chain.from_iterable(map(counted, chunks(lines))))


def sample_lines(lines: Iterable[str]) -> list[str]:
    """An even sample of the lines that are not blank."""
    rng, texts = random.Random(0), filter(str.strip, lines)
    sample = list(itertools.islice(texts, SAMPLE_LINES))
    for seen, line in enumerate(texts, SAMPLE_LINES + 1):
        if (place := rng.randrange(seen)) < SAMPLE_LINES:
            sample[place] = line
    return sample


def chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    iterator = iter(items)
    return iter(lambda: list(itertools.islice(iterator, _CHUNK_LINES)), [])


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced, so that a file sorted by topic is sampled fairly."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
