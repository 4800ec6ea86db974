"""Guesses at translations that the dictionary lacks, from the company and spelling of words."""

import unicodedata

import numpy as np
from jaxtyping import Float, Int, UInt64
from scipy import sparse

from bdnmt_jax.lexicon.gloss.vocabulary import *

CONTEXT_WORDS = 700
MAX_UNITS = 3000
MIN_COUNT = 3
PHRASE_COUNT = 12
WINDOW = 3
NEIGHBOURS = 6
SHARP = 30
G_TRUST = 0.01
FREQ = 0.03
SPELL = 0.3
NEAR = 0.5
CONTEXT_TRUST = 0.0


def units(side):
    size = lengths(side.phrases)
    words = unpack(side.phrases)
    vocabulary = side.language.vocabulary
    plain = np.array(
        [
            any(map(str.isalpha, w)) and side.language.spelling.cases.get(w, w).islower()
            for w in vocabulary.words
        ]
    )
    plain[: len(RESERVED)] = False
    last = words[np.arange(len(words)), (size - 1).clip(0)]
    ok = (
        plain[words[:, 0]]
        & plain[last]
        & (side.counts >= np.where(size == 1, MIN_COUNT, PHRASE_COUNT))
    )
    ok &= ~np.isin(words, (UNKNOWN, NUMBER)).any(1)
    word_counts = np.bincount(side.words)
    word_counts[0] = side.size
    ok &= side.counts >= COHESION * word_counts[words].min(1)
    index = np.flatnonzero(ok)
    index = np.sort(index[np.argsort(-side.counts[index], kind="stable")[:MAX_UNITS]])
    return side.phrases[index], side.counts[index]


def contexts(side, phrases, mapping):
    """mapping: words x context."""
    grams = ngrams(side.words)
    place = np.searchsorted(phrases, grams).clip(max=len(phrases) - 1)
    length, start = np.nonzero(phrases[place] == grams)
    unit = place[length, start]
    line = np.cumsum(side.words == BOUNDARY) - (side.words == BOUNDARY)

    def count(position, inside=None):
        position = position % len(side.words)
        w = (
            np.ones(len(unit), np.float32)
            if inside is None
            else (line[position] == line[start]).astype(np.float32)
        )
        return sparse.csr_array(
            (w, (unit, side.words[position])), shape=(len(phrases), mapping.shape[0])
        )

    window = sum(
        count(p, True) for d in range(1, WINDOW + 1) for p in (start - d, start + length + d)
    )
    blocks = []
    background = np.bincount(side.words, minlength=mapping.shape[0]) @ mapping + 1e-3
    background = (background / background.sum()).astype(np.float32)
    for weight, block in ((NEAR, count(start - 1)), (NEAR, count(start + length + 1)), (1, window)):
        block = (block @ mapping).toarray()
        block = (
            np.sqrt(block / (block.sum(1, keepdims=True) + 1e-6))
            if MODE == 0
            else np.log1p(block / (block.sum(1, keepdims=True) * background + MODE))
        )
        block -= block.mean(0)
        blocks.append(weight * block / (np.linalg.norm(block, axis=1, keepdims=True) + 1e-6))
    vectors = np.concatenate(blocks, axis=1)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)


MODE = 1.0


def letters(all_words):
    ids = {}
    out = []
    for words in all_words:
        rows, columns = [], []
        for row, word in enumerate(words):
            bare = "^" + "".join(
                c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)
            )
            grams = (
                dict.fromkeys(bare[i : i + n] for n in (2, 3) for i in range(len(bare) - n + 1))
                if len(word) > 3 and " " not in word
                else {}
            )
            rows += [row] * len(grams)
            columns += [ids.setdefault(g, len(ids)) for g in grams]
        out.append((rows, columns, len(words)))
    result = []
    for rows, columns, n in out:
        norm = np.bincount(rows, minlength=n)[rows] ** -0.5
        result.append(
            sparse.csr_array((norm.astype(np.float32), (rows, columns)), shape=(n, len(ids)))
        )
    return result


def guess(sides, pairs, joint):
    single = (lengths(pairs) == 1).all(0)
    a, b = pairs[:, single].astype(int)
    sizes = [len(side.language.vocabulary) for side in sides]
    mass = joint[single]
    a, b, mass = np.append(a, [0, NUMBER]), np.append(b, [0, NUMBER]), np.append(mass, [1, 1])
    strongest = np.argsort(-mass, kind="stable")[:CONTEXT_WORDS]
    mappings = []
    for w, size in zip((a, b), sizes):
        share = mass / np.bincount(w, mass)[w]
        mappings.append(
            sparse.csr_array(
                (share[strongest].astype(np.float32), (w[strongest], np.arange(len(strongest)))),
                shape=(size, len(strongest)),
            )
        )
    (p0, c0), (p1, c1) = units(sides[0]), units(sides[1])
    similarity = contexts(sides[0], p0, mappings[0]) @ contexts(sides[1], p1, mappings[1]).T
    for axis in (0, 1):
        pass
    hub = [
        np.partition(similarity, -5, axis=axis).take(range(-5, 0), axis).mean(axis, keepdims=True)
        for axis in (0, 1)
    ]
    similarity -= (hub[0] + hub[1]) / 2
    similarity -= FREQ * np.abs(
        np.log(c0 / sides[0].size).astype(np.float32)[:, None]
        - np.log(c1 / sides[1].size).astype(np.float32)
    )
    texts = [
        [" ".join(side.language.vocabulary.text(int(p))) for p in ps]
        for side, ps in zip(sides, (p0, p1))
    ]
    l0, l1 = letters(texts)
    similarity += SPELL * ((l0 @ l1.T).toarray() - 0.25).clip(0)
    if LEX:
        bags = []
        for side, ps in zip(sides, (p0, p1)):
            w = unpack(ps)
            r, c = np.nonzero(w)
            idf = np.log(side.size / (np.bincount(side.words, minlength=3) + 1))[w[r, c]]
            bags.append(
                sparse.csr_array(
                    ((idf / np.bincount(r, idf**2)[r] ** 0.5).astype(np.float32), (r, w[r, c])),
                    shape=(len(ps), len(side.language.vocabulary)),
                )
            )
        strength = np.maximum(mass / np.bincount(a, mass)[a], mass / np.bincount(b, mass)[b])
        links = sparse.csr_array((strength.astype(np.float32), (a, b)), shape=sizes)
        similarity += LEX * (bags[0] @ links @ bags[1].T).toarray().clip(max=1)
    if not MANY:
        similarity[np.ix_(lengths(p0) > 1, lengths(p1) > 1)] = -9
    chosen = np.zeros(similarity.shape, bool)
    for axis in (0, 1):
        np.put_along_axis(
            chosen,
            np.argpartition(similarity, -NEIGHBOURS, axis=axis).take(range(-NEIGHBOURS, 0), axis),
            True,
            axis,
        )
    i, j = np.nonzero(chosen & (similarity > G_FLOOR))
    if DEBUG:
        for k in np.argsort(-similarity[i, j])[::DEBUG][:150]:
            print(
                texts[0][i[k]],
                "=",
                texts[1][j[k]],
                round(float(similarity[i[k], j[k]]), 2),
                end="; ",
            )
        print(len(i))
    return np.stack([p0[i], p1[j]]), (
        G_TRUST * np.exp(SHARP * similarity[i, j].astype(float))
    ).clip(max=1)


MANY = 1
COHESION = 0.1
LEX = 0.3
DEBUG = 0
G_FLOOR = -0.1
