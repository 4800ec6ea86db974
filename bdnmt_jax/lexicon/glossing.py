"""Dictionary-only translation: a fitted phrase table, searched under a language model."""

import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from bdnmt_jax.lexicon.language import Language, parts
from bdnmt_jax.lexicon.language_model import BOUNDARY, LanguageModel
from bdnmt_jax.lexicon.lemmas import Lemmatiser
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.lexicon.search import COPY, PhraseTable, search
from bdnmt_jax.lexicon.spelling import Spelling, fold, is_number, splitter, tokenise
from bdnmt_jax.lexicon.vocabulary import EMPTY, UNKNOWN, Vocabulary
from bdnmt_jax.text.words import SLOTS, copy_case

BATCH_LINES = 10_000


@dataclasses.dataclass(frozen=True)
class Glosser:
    """Translates one way. `fitting.fit_glossers` makes one for each direction."""

    source: Language
    target: Language
    table: PhraseTable
    dictionary: Lexicon  # As the user gave it, for words that the table lacks.
    fitted: Lexicon  # The probabilities of the translations that the dictionary backs.

    @property
    def source_counts(self) -> Mapping[str, int]:
        """How often the source corpus has each lower-cased token."""
        return self.source.counts

    @property
    def target_counts(self) -> Mapping[str, int]:
        """How often the target corpus has each lower-cased token."""
        return self.target.counts

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Translates raw text. Numbers, slots and unknown words are copied."""
        batches = (
            lines[start : start + BATCH_LINES] for start in range(0, len(lines), BATCH_LINES)
        )
        return [line for batch in batches for line in self._translate_batch(batch)]

    def lookup(self, word: str) -> str:
        """The best translation of a word out of context, or the word itself."""
        folded = fold(word)
        if is_number(word) or not any(map(str.isalpha, word)):
            return word
        options = self.dictionary.translations(folded)
        if word[0].isupper() and folded in map(fold, options) and folded not in self.fitted.entries:
            return word  # A name, probably.
        options = self.fitted.translations(folded)[:1] or options
        if not options and word.islower():
            options = self.dictionary.translations(self.source.lemmatiser(folded))
        best = max(
            options,
            key=lambda option: (self.target.counts.get(option.lower(), 0), fold(option) != folded),
            default=word,
        )
        return word if fold(best) == folded else copy_case(word, best)

    def anchors(self, confidence: float) -> Lexicon:
        """The fitted entries whose best translation is at least this probable."""
        entries = self.fitted.entries.items()
        return Lexicon({word: row for word, row in entries if max(row.values()) >= confidence})

    def target_log_probability(self, lines: Sequence[str]) -> float:
        """The mean log-probability of the tokens and line ends, as target-language text."""
        words = self.target.vocabulary.encode(tokenise(line, self.target.split) for line in lines)
        return float(self.target.model.score(words).mean()) if lines else 0.0

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        record: dict[str, Any] = {
            "dictionary": self.dictionary.entries,
            "fitted": self.fitted.entries,
        }
        for name, language in ("source", self.source), ("target", self.target):
            record[name] = {
                "code": language.lemmatiser.language,
                "endings": language.lemmatiser.endings,
                "compounds": [word for word in language.lemmatiser.headwords if "-" in word],
                "counts": language.counts,
                "words": language.vocabulary.words,
                "spelling": vars(language.spelling),
            }
        (folder / "gloss.json").write_text(json.dumps(record, ensure_ascii=False), "utf-8")
        np.savez(folder / "phrases.npz", **vars(self.table))
        np.savez(folder / "language_model.npz", **vars(self.target.model))

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = json.loads((folder / "gloss.json").read_text("utf-8"))
        with np.load(folder / "phrases.npz") as arrays:
            table = PhraseTable(**arrays)
        with np.load(folder / "language_model.npz") as arrays:
            model = LanguageModel(**arrays)
        source, target = (
            Language(
                side["counts"],
                splitter(frozenset(side["compounds"])),
                Vocabulary(side["words"]),
                Spelling(**side["spelling"]),
                Lemmatiser(side["code"], record["dictionary"], side["endings"]),
                model,
            )
            for side in (record["source"], record["target"])
        )
        return cls(source, target, table, Lexicon(record["dictionary"]), Lexicon(record["fitted"]))

    def _translate_batch(self, lines: Sequence[str]) -> list[str]:
        cut_lines = [parts(tokenise(line, self.source.split)) for line in lines]
        pieces = list(itertools.chain.from_iterable(cut_lines))
        words = self.source.vocabulary.encode(pieces)
        tokens = [token for piece in pieces for token in (*piece, "")]
        copies = np.full(len(words), BOUNDARY)
        for index in np.flatnonzero(~np.isin(words, self.table.sources) & (words != BOUNDARY)):
            tokens[index] = self.lookup(tokens[index])
            copies[index] = self.target.vocabulary.id(tokens[index])
        steps = search(self.table, self.target.model, words, copies)

        cases = self.target.spelling.cases
        texts = {
            row: [
                cases.get(word, word)
                for word in self.target.vocabulary.text(int(self.table.targets[row]))
            ]
            for row in np.unique(steps.rows[steps.rows != COPY]).tolist()
        }
        outputs: list[list[str]] = [[]]
        for start, row in zip(steps.starts.tolist(), steps.rows.tolist(), strict=True):
            if row != COPY:
                outputs[-1] += texts[row]
            elif tokens[start]:
                outputs[-1].append(tokens[start])
            else:
                outputs.append([])
        done = iter(outputs)
        joined = (
            self.target.spelling.join([t for _ in cut for t in next(done)]) for cut in cut_lines
        )
        return [
            copy_case(line.lstrip()[:1], text) for line, text in zip(lines, joined, strict=True)
        ]
