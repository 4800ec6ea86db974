"""Phrase-based beam search over many lines at once."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY, LanguageModel
from bdnmt_jax.lexicon.gloss.phrase_table import COPY, PhraseTable, Steps
from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY, MAX_PHRASE, lengths, ngrams, unpack
from bdnmt_jax.text.ragged import ranges

MAX_TOKENS = 100  # A longer line is translated in parts.
BEAM = 6
MARGIN = 7.0  # Hypotheses this far below the best of their line are dropped.
MAX_JUMP = 3  # Tokens that may wait while a later phrase is translated.
BATCH_TOKENS = 36_000
_THREADS = 2  # Each searches a batch. NumPy leaves them free to run side by side.
_MASK_BITS = 8  # Enough for a jump and a phrase.
# For each mask, how many tokens in a row are translated, and so how far the gap moves on.
_TRAILING_ONES = np.array(
    [(~mask & mask + 1).bit_length() - 1 for mask in range(1 << _MASK_BITS)], np.int32
)


class _Arcs(NamedTuple):
    """The ways to translate the phrases that start at each token."""

    offsets: Int[np.ndarray, "tokens+1"]
    rows: Int[np.ndarray, "arcs"]  # Of the table, or COPY.
    spans: Int[np.ndarray, "arcs"]  # Source tokens.
    words: Int[np.ndarray, "arcs 4"]  # The target phrase,
    sizes: Int[np.ndarray, "arcs"]  # and its length.
    scores: Float[np.ndarray, "arcs"]
    estimates: Float[np.ndarray, "arcs"]


class _Beam(NamedTuple):
    """Hypotheses that have translated the same number of tokens."""

    lines: Int[np.ndarray, "hypotheses"]
    scores: Float[np.ndarray, "hypotheses"]
    states: Int[np.ndarray, "hypotheses"]  # Of the language model.
    gaps: Int[np.ndarray, "hypotheses"]  # The first token that is not translated yet.
    masks: Int[np.ndarray, "hypotheses"]  # A bit for each token from there on: whether it is.
    parents: Int[np.ndarray, "hypotheses"]  # The one before, by its number in the history; or -1.
    starts: Int[np.ndarray, "hypotheses"]  # With `rows`, its last step: see `Steps`.
    rows: Int[np.ndarray, "hypotheses"]

    def take(self, index: Int[np.ndarray, "chosen"]) -> "_Beam":
        return _Beam(*(field.take(index) for field in self))


def cut_line(tokens: list[str]) -> list[list[str]]:
    """Cuts a line into parts short enough to search. A blank line has none."""
    return [tokens[start : start + MAX_TOKENS] for start in range(0, len(tokens), MAX_TOKENS)]


def search(
    table: PhraseTable,
    model: LanguageModel,
    words: Int[np.ndarray, "tokens"],
    copies: Int[np.ndarray, "tokens"],
) -> Steps:
    """The best translation of each line of `words`.

    A word with no row is copied, and the language model sees it as its entry in `copies`.
    """
    ends = np.flatnonzero(words == BOUNDARY) + 1
    cuts = np.unique([0, *ends[np.flatnonzero(np.diff(ends // BATCH_TOKENS))], len(words)])

    def search_between(low: int, high: int) -> tuple[Int[np.ndarray, "steps"], ...]:
        arcs = _arcs(table, model, words[low:high], copies[low:high])
        steps = _search_batch(table, model, words[low:high], arcs)
        return steps.starts + low, steps.rows

    with ThreadPoolExecutor(_THREADS) as pool:
        parts = [(np.zeros(0, int),) * 2, *pool.map(search_between, cuts[:-1], cuts[1:])]
    return Steps(*map(np.concatenate, zip(*parts, strict=True)))


def _members(
    starts: Int[np.ndarray, "ranges"], counts: Int[np.ndarray, "ranges"]
) -> tuple[Int[np.ndarray, "members"], Int[np.ndarray, "members"]]:
    """Every member of every range, after the number of its range."""
    return np.repeat(np.arange(len(counts)), counts), ranges(starts, counts)


def _arcs(
    table: PhraseTable,
    model: LanguageModel,
    words: Int[np.ndarray, "tokens"],
    copies: Int[np.ndarray, "tokens"],
) -> _Arcs:
    phrases = ngrams(words).T.ravel()
    first = np.searchsorted(table.sources, phrases)
    counts = (np.searchsorted(table.sources, phrases, side="right") - first) * (phrases != EMPTY)
    copied = (counts == 0) & (np.arange(len(counts)) % MAX_PHRASE == 0)
    owners, rows = _members(np.where(copied, COPY, first), counts + copied)
    starts, spans = owners // MAX_PHRASE, owners % MAX_PHRASE + 1
    real = rows != COPY
    targets = np.where(real, table.phrases(rows)[1], copies[starts].astype(np.uint64))
    scores, estimates = np.zeros(len(rows), np.float32), model.log_probabilities[copies[starts]]
    scores[real], estimates[real] = table.scores[rows[real]], table.estimates[rows[real]]
    # Scores are relative to each word's best, so hypotheses that cover different words compare.
    best = np.full(len(words), -np.inf, np.float32)
    np.maximum.at(best, starts[spans == 1], estimates[spans == 1])
    sums = np.concatenate([[0], best.cumsum(dtype=float)])
    expected = (sums[starts + spans] - sums[starts]).astype(np.float32)
    return _Arcs(
        np.searchsorted(starts, np.arange(len(words) + 1)),
        rows,
        spans.astype(np.int32),
        unpack(targets),
        np.where(real, lengths(targets), 1).astype(np.int8),
        scores - expected,
        estimates - expected,
    )


def _search_batch(
    table: PhraseTable, model: LanguageModel, words: Int[np.ndarray, "tokens"], arcs: _Arcs
) -> Steps:
    """Stack k has the hypotheses that cover k tokens. Survivors are numbered in one history."""
    ends = np.flatnonzero(words == BOUNDARY)
    sizes = np.diff(ends, prepend=-1)
    zeros = np.zeros(len(ends), np.int32)
    start = _Beam(
        lines=np.arange(len(ends)),
        scores=zeros.astype(np.float32),
        states=zeros + BOUNDARY,
        gaps=ends - sizes + 1,
        masks=zeros,
        parents=zeros - 1,
        starts=zeros,
        rows=zeros,
    )
    stacks: list[list[_Beam]] = [[start], *([] for _ in range(sizes.max() + MAX_PHRASE))]
    history: list[_Beam] = []
    finals, total = zeros.copy(), 0
    for covered in range(sizes.max() + 1):
        beam = _prune(_concatenate(stacks[covered]), BEAM)
        stacks[covered].clear()
        history.append(beam)
        numbers = total + np.arange(len(beam.lines))
        total += len(numbers)
        done = sizes[beam.lines] == covered
        finals[beam.lines[done]] = numbers[done]  # They all recombine into one a line.
        beam, numbers = beam.take(np.flatnonzero(~done)), numbers[~done]

        inserted = _prune(_insert(table, model, beam, numbers), BEAM // 2)
        history.append(inserted)
        numbers = np.concatenate([numbers, total + np.arange(len(inserted.lines))])
        total += len(inserted.lines)

        grown, spans = _grow(
            table, model, words, ends, arcs, _concatenate([beam, inserted]), numbers
        )
        for span in range(1, MAX_PHRASE + 1):
            stacks[covered + span].append(grown.take(np.flatnonzero(spans == span)))
    return _trace(_concatenate(history), finals)


def _concatenate(beams: list[_Beam]) -> _Beam:
    return _Beam(*map(np.concatenate, zip(*beams, strict=True)))


def _shortfalls(
    lines: Int[np.ndarray, "hypotheses"], scores: Float[np.ndarray, "hypotheses"]
) -> Float[np.ndarray, "hypotheses"]:
    """How far each score is below the best of its line."""
    best = np.full(lines.max(initial=0) + 1, -np.inf, scores.dtype)
    np.maximum.at(best, lines, scores)
    return best[lines] - scores


def _prune(beam: _Beam, width: int) -> _Beam:
    """The best few of each line, and only the best of those that have the same future."""
    shortfalls = _shortfalls(beam.lines, beam.scores)
    kept = np.flatnonzero(shortfalls < MARGIN)
    kept = kept[np.argsort(beam.lines[kept] * MARGIN + shortfalls[kept])]
    futures = (beam.gaps[kept] << _MASK_BITS | beam.masks[kept]) << 32 | beam.states[kept]
    kept = kept[np.sort(np.unique(futures, return_index=True)[1])]
    lines = beam.lines[kept]
    within = np.ones(len(kept), bool)
    within[width:] = lines[width:] != lines[: max(len(kept) - width, 0)]
    return beam.take(kept[within])


def _insert(
    table: PhraseTable, model: LanguageModel, beam: _Beam, numbers: Int[np.ndarray, "hypotheses"]
) -> _Beam:
    """Follows hypotheses with each word that may be inserted."""
    count = np.searchsorted(table.sources, np.uint64(EMPTY), side="right")
    shortfalls = _shortfalls(beam.lines, beam.scores)
    owners, rows = np.nonzero(shortfalls[:, None] - table.scores[:count] < MARGIN)
    gains, states = model.advance(beam.states[owners], table.targets[rows].astype(np.int32))
    gains += table.scores[rows]
    kept = np.flatnonzero(shortfalls[owners] - gains < MARGIN)
    old = beam.take(owners[kept])
    return old._replace(
        scores=old.scores + gains[kept],
        states=states[kept],
        parents=numbers[owners[kept]],
        starts=old.gaps,
        rows=rows[kept],
    )


def _grow(
    table: PhraseTable,
    model: LanguageModel,
    words: Int[np.ndarray, "tokens"],
    ends: Int[np.ndarray, "lines"],
    arcs: _Arcs,
    beam: _Beam,
    numbers: Int[np.ndarray, "hypotheses"],
) -> tuple[_Beam, Int[np.ndarray, "grown"]]:
    """Translates one more phrase in every promising way. Also returns each phrase's length."""
    # A move is a hypothesis and the token to start at. It costs a swap with each token that waits.
    jumps = np.arange(MAX_JUMP + 1)[:, None]
    near = words.take(beam.gaps + jumps, mode="clip")
    free = beam.masks >> jumps & 1 == 0
    costs = np.zeros(near.shape, np.float32)
    waits, leads = table.waits[near], table.leads[near]
    for far in range(1, MAX_JUMP + 1):
        costs[far] = ((waits[:far] + leads[far]) * free[:far]).sum(0)
    shortfalls = _shortfalls(beam.lines, beam.scores) - costs
    allowed = free & (beam.gaps + jumps < ends[beam.lines]) & (shortfalls < MARGIN)
    allowed[0] = True  # Only a step in order may take the boundary.
    jump, parent = np.nonzero(allowed)
    start = beam.gaps[parent] + jump
    move, arc = _members(arcs.offsets[start], arcs.offsets[start + 1] - arcs.offsets[start])

    # An arc must be promising, and overlap nothing that is translated already.
    promising = np.flatnonzero(shortfalls[allowed][move] - arcs.estimates[arc] < MARGIN)
    move, arc = move[promising], arc[promising]
    bits = (1 << arcs.spans[arc]) - 1 << jump[move]
    fitting = np.flatnonzero(bits & beam.masks[parent][move] == 0)
    move, arc, bits = move[fitting], arc[fitting], bits[fitting]
    parent = parent[move]
    scores = beam.scores[parent] + costs[allowed][move] + arcs.scores[arc]
    states, sizes = beam.states[parent], arcs.sizes[arc]
    for place in range(MAX_PHRASE):
        longer = np.flatnonzero(sizes > place)
        gains, states[longer] = model.advance(states[longer], arcs.words[arc[longer], place])
        scores[longer] += gains
    masks = beam.masks[parent] | bits
    shifts = _TRAILING_ONES[masks]
    grown = _Beam(
        lines=beam.lines[parent],
        scores=scores,
        states=states,
        gaps=beam.gaps[parent] + shifts,
        masks=masks >> shifts,
        parents=numbers[parent],
        starts=start[move],
        rows=arcs.rows[arc],
    )
    return grown, arcs.spans[arc]


def _trace(history: _Beam, finals: Int[np.ndarray, "lines"]) -> Steps:
    """Follows each line's last hypothesis back to its first."""
    used = np.zeros(len(history.lines), bool)
    while len(finals := finals[history.parents[finals] >= 0]):
        used[finals] = True
        finals = history.parents[finals]
    path = np.flatnonzero(used)
    path = path[np.argsort(history.lines[path], kind="stable")]
    return Steps(history.starts[path], history.rows[path])
