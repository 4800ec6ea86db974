"""The lookup table against a Python loop that does the same job, and against a training step."""

import functools
from collections.abc import Iterator

import numpy as np

from bdnmt_jax.lexicon.table import Entries, LookupTable
from bdnmt_jax.text.ragged import Ragged
from bdnmt_jax.text.subwords import word_starts
from benchmarks.timing import Row, against, take_turns, within
from benchmarks.training import Trainer
from benchmarks.workload import Workload

Word = tuple[int, ...]
_LINES = 10_000
_REPEATS = 10  # Or our turn would last two milliseconds.


def anchoring(workload: Workload) -> Iterator[Row]:
    assets, text = workload.prepared.assets, workload.source_text
    table = assets.anchors(0)
    text = text.take(np.arange(min(len(text), _LINES)))
    keys, translations, weights = Entries.encode(assets.anchor_lexicon(0), assets.tokenizer_for(0))
    best = translations.take(weights.offsets[:-1]).to_lists()
    entries = dict(zip(map(tuple, keys.to_lists()), best, strict=True))
    phrase_words = max(map(len, split_words(keys, table)), default=1)
    loop = functools.partial(python_anchor, entries, phrase_words, split_words(text, table))
    assert loop() == table.anchor(text).to_lists(), "The peer does another job."

    def counted(work: functools.partial) -> int:
        for _ in range(_REPEATS):
            work()
        return _REPEATS * len(text.values)

    systems = {"ours": functools.partial(table.anchor, text), "python": loop}
    timed = {name: functools.partial(counted, work) for name, work in systems.items()}
    speeds = take_turns(timed, workload.sizes.turns)
    yield against("anchoring/python", speeds["ours"], speeds["python"], 20.0)

    step = take_turns({"mt": Trainer(workload, "mt").train}, 1)["mt"]
    # An AT step anchors both of its sides.
    share = 2 * step.tokens_per_second / speeds["ours"].tokens_per_second
    yield within("anchoring/step", 100 * share, 2.0, "% of a step")


def split_words(text: Ragged, table: LookupTable) -> list[list[Word]]:
    """The peer is given its word boundaries outside the timing."""
    sentences = []
    for ids in map(np.array, text.to_lists()):
        starts = np.flatnonzero(word_starts(table.kinds[ids]))
        sentences.append([tuple(word.tolist()) for word in np.split(ids, starts[1:])])
    return sentences


def python_anchor(
    entries: dict[Word, list[int]], phrase_words: int, sentences: list[list[Word]]
) -> list[list[int]]:
    anchored = []
    for words in sentences:
        output, index = list[int](), 0
        while index < len(words):
            for span in range(phrase_words, 1, -1):
                if translation := entries.get(sum(words[index : index + span], ())):
                    break
            else:
                span, translation = 1, entries.get(words[index])
            output += translation or words[index]
            index += span
        anchored.append(output)
    return anchored
