"""Dictionary-only translation: a fitted phrase table, searched under a language model."""

import dataclasses
import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from bdnmt_jax.lexicon.gloss.language import Language
from bdnmt_jax.lexicon.gloss.language_model import BOUNDARY, LanguageModel
from bdnmt_jax.lexicon.gloss.phrase_table import COPY, PhraseTable, Steps
from bdnmt_jax.lexicon.gloss.search import cut_line, search
from bdnmt_jax.lexicon.gloss.spelling import SENTENCE_ENDS, capitalise, fold, is_number
from bdnmt_jax.lexicon.gloss.vocabulary import EMPTY, MAX_PHRASE, UNKNOWN
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.words import copy_case, is_shouted, opens_sentence

BATCH_LINES = 10_000


@dataclasses.dataclass(frozen=True)
class Glosser:
    """Translates one way. `fitting.fit_glossers` makes one for each direction."""

    source: Language
    target: Language
    model: LanguageModel  # Of the target language.
    table: PhraseTable
    dictionary: Lexicon  # As the user gave it, for words that the table lacks.
    fitted: Lexicon  # The probabilities of the translations that the dictionary backs.

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Translates raw text. Numbers, slots and unknown words are copied."""
        return [
            line
            for start in range(0, len(lines), BATCH_LINES)
            for line in self._translate_batch(lines[start : start + BATCH_LINES])
        ]

    def lookup(self, word: str) -> str:
        """The best translation of a word out of context, or the word itself."""
        if is_number(word) or not any(map(str.isalpha, word)):
            return word
        folded = fold(word)
        options = self.dictionary.translations(word) or self.dictionary.translations(folded)
        if word[0].isupper():
            # It may be a name, which the dictionary either lacks or lists unchanged.
            common = folded in self.source.counts and self.source.is_common(folded)
            if not options or (folded in map(fold, options) and not common):
                return word
        elif not options:
            options = self.dictionary.translations(self.source.lemmatise(folded))
        best = max(
            self.fitted.translations(folded)[:1] or options,
            key=lambda option: (self.target.counts.get(option.lower(), 0), fold(option) != folded),
            default=word,
        )
        return word if fold(best) == folded else copy_case(word, best)

    def anchors(self, confidence: float) -> Lexicon:
        """The fitted entries whose best translation is at least this probable."""
        entries = self.fitted.entries.items()
        return Lexicon({word: row for word, row in entries if max(row.values()) >= confidence})

    def save(self, folder: Path) -> None:
        """Writes one JSON file and two NumPy archives."""
        folder.mkdir(parents=True, exist_ok=True)
        record = {
            "source": self.source.to_json(),
            "target": self.target.to_json(),
            "dictionary": self.dictionary.entries,
            "fitted": self.fitted.entries,
        }
        (folder / "gloss.json").write_text(json.dumps(record, ensure_ascii=False), "utf-8")
        np.savez(folder / "phrases.npz", **vars(self.table))
        np.savez(folder / "language_model.npz", **vars(self.model))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads what `save` wrote."""
        record = json.loads((folder / "gloss.json").read_text("utf-8"))
        with (
            np.load(folder / "phrases.npz") as table,
            np.load(folder / "language_model.npz") as model,
        ):
            return cls(
                Language.from_json(record["source"], record["dictionary"]),
                Language.from_json(record["target"], headwords=()),
                LanguageModel(**model),
                PhraseTable(**table),
                Lexicon(record["dictionary"]),
                Lexicon(record["fitted"]),
            )

    def _translate_batch(self, lines: Sequence[str]) -> Iterator[str]:
        tokenised = (self._join_unseen_phrases(self.source.tokenise(line)) for line in lines)
        cut_lines = [cut_line(tokens) for tokens in tokenised]
        parts = list(itertools.chain.from_iterable(cut_lines))
        words = self.source.vocabulary.encode(parts)
        tokens = [token for part in parts for token in (*part, "")]  # One for each of `words`.
        copies = np.full(len(words), BOUNDARY)
        for index in np.flatnonzero(~self.table.translates(words) & (words != BOUNDARY)):
            copies[index] = self.target.vocabulary.id(self.lookup(tokens[index]))
        steps = search(self.table, self.model, words, copies)
        outputs = self._write(tokens, steps)
        for line, cut in zip(lines, cut_lines, strict=True):
            text = self.target.spelling.join([token for _ in cut for token in next(outputs)])
            first_letter = next(filter(str.isalnum, line), "")
            yield capitalise(text) if opens_sentence(first_letter) else text

    @functools.cached_property
    def _unseen_phrases(self) -> dict[str, list[list[str]]]:
        """The headwords of several tokens that the table lacks: by first token, longest first."""
        known = set(self.table.sources.tolist())
        headwords = (word for word in self.dictionary.entries if not word.isalnum())
        split = (self.source.tokenise(fold(headword)) for headword in headwords)
        phrases: dict[str, list[list[str]]] = {}
        for tokens in sorted(split, key=len, reverse=True):
            if len(tokens) > 1 and self.source.vocabulary.phrase(tokens) not in known:
                phrases.setdefault(tokens[0], []).append(tokens)
        return phrases

    def _join_unseen_phrases(self, tokens: list[str]) -> list[str]:
        """Makes one token of each, to be looked up whole."""
        folded = [fold(token) for token in tokens]
        joined, start = [], 0
        while start < len(tokens):
            token, length = tokens[start], 1
            for phrase in self._unseen_phrases.get(folded[start], ()):
                if folded[start : start + len(phrase)] == phrase:
                    text = self.source.spelling.join(tokens[start : start + len(phrase)])
                    if self.lookup(text) != text:
                        token, length = text, len(phrase)
                        break
            joined.append(token)
            start += length
        return joined

    def _write(self, tokens: list[str], steps: Steps) -> Iterator[list[str]]:
        """Yields the target tokens of each searched line. An empty source token ends one."""
        sources, targets = self.table.phrases(steps.rows)
        targets[steps.rows == COPY] = UNKNOWN  # Both mean: look the token up.
        texts = {target: self.target.write(target) for target in np.unique(targets).tolist()}
        output: list[str] = []
        for start, source, target in zip(
            steps.starts.tolist(), sources.tolist(), targets.tolist(), strict=True
        ):
            if target == UNKNOWN and not tokens[start]:
                yield output
                output = []
            elif target != EMPTY:
                first, *rest = [self.lookup(tokens[start])] if target == UNKNOWN else texts[target]
                if source != EMPTY and _keeps_capitals(self.source, tokens, start, first):
                    first = copy_case(tokens[start], first)
                if output and output[-1] in SENTENCE_ENDS and _near_sentence_start(tokens, start):
                    first = capitalise(first)
                output += [first, *rest]


def _keeps_capitals(language: Language, tokens: list[str], index: int, translation: str) -> bool:
    """Whether a token has capitals that neither its place nor its language's habit explains."""
    token, before = tokens[index], tokens[index - 1]
    if token.islower():
        return False
    opens = not before or before in SENTENCE_ENDS
    return (is_shouted(token) or not opens) and (
        language.is_common(fold(token)) or translation == fold(token)
    )


def _near_sentence_start(tokens: list[str], index: int) -> bool:
    """Whether a token is among the first few after a full stop and a capital."""
    return any(
        tokens[place - 1] in SENTENCE_ENDS and opens_sentence(tokens[place])
        for place in range(max(index - MAX_PHRASE, 1), index + 1)
    )
