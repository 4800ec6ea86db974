"""The segmenters of two languages, applied to their dictionary and around their translators."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.segmenter import GAP, Segmenter

Translate = Callable[[Sequence[str]], list[str]]


@dataclasses.dataclass(frozen=True)
class Segmentation:
    """For one direction. If both languages have spaces, it is false and changes nothing."""

    source: Segmenter
    target: Segmenter

    @classmethod
    def fit(
        cls, lexicons: tuple[Lexicon, Lexicon], corpora: tuple[Sequence[str], Sequence[str]]
    ) -> Self:
        """From raw text, and the dictionary from source to target and back."""
        return cls(*(Segmenter.fit(corpora[side], lexicons[side].entries) for side in (0, 1)))

    def __bool__(self) -> bool:
        return bool(self.source or self.target)

    def reversed(self) -> Self:
        return type(self)(self.target, self.source)

    def with_terms(self, glossary: Lexicon) -> Self:
        """Finds a glossary's terms in the source, even where the dictionary would split them."""
        return dataclasses.replace(self, source=self.source.with_terms(glossary.entries))

    def split_lexicon(self, lexicon: Lexicon) -> Lexicon:
        """The entries, split as running text is."""
        if not self:
            return lexicon
        entries: dict[str, dict[str, float]] = {}
        split_target = functools.cache(self.target.split)
        for headword, row in lexicon.entries.items():
            split = {split_target(translation): weight for translation, weight in row.items()}
            entries.setdefault(self.source.split(headword), {}).update(split)
        return Lexicon(entries)

    def split_lexicons(self, lexicons: tuple[Lexicon, Lexicon]) -> tuple[Lexicon, Lexicon]:
        """The dictionary from source to target, and back."""
        return self.split_lexicon(lexicons[0]), self.reversed().split_lexicon(lexicons[1])

    def join(self, sentences: Iterable[str]) -> str:
        """Translated sentences as one line of raw text."""
        return self.target.join(f" {GAP} ".join(sentences)) if self else " ".join(sentences)

    def around(self, translate: Translate) -> Translate:
        """Makes a translator of split text read and write raw text."""
        return lambda lines: [
            self.join([output]) for output in translate([*map(self.source.split, lines)])
        ]
