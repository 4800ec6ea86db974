"""Splits a paragraph, since a model trained on sentences would translate only its first."""

import regex
import sentencex

from bdnmt_jax.text.languages import standard_code

_INVISIBLE = regex.compile(r"[\u00ad\ufeff]")
# A full stop after `M`, `Dr` or a number more often marks an abbreviation or an ordinal, and a
# Japanese sentence goes on after its quotation.
_DOUBTFUL_END = regex.compile(r"(?:^|\s)(?:\p{Lu}\p{Ll}{0,2}|\d{1,2})\.$|」$")
_KHMER_END = regex.compile(r"(?<=[។៕]) ")  # sentencex does not know these.


def split_sentences(line: str, language: str) -> list[str]:
    """Splits only where it is sure: two sentences together translate better than two halves."""
    sentences: list[str] = []
    text = " ".join(_INVISIBLE.sub("", line).split())
    found = sentencex.segment(standard_code(language), text)
    for part in filter(None, (part for each in found for part in _KHMER_END.split(each.strip()))):
        if sentences and (part[0].islower() or _DOUBTFUL_END.search(sentences[-1])):
            sentences[-1] += part if sentences[-1].endswith("」") else f" {part}"
        else:
            sentences.append(part)
    return sentences
