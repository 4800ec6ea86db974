"""FreeDict's TEI files."""

from collections.abc import Iterator
from pathlib import Path

from bdnmt_jax.lexicon.formats.entries import Pair, drop_notes
from bdnmt_jax.lexicon.formats.files import load_elements


def read(path: Path) -> Iterator[Pair]:
    """Pairs each spelling of a headword with the translations of its senses, not of examples."""
    for entry in load_elements(path, "entry"):
        translations = [
            drop_notes("".join(quote.itertext()))
            for sense in entry.iter()
            if sense.tag in ("entry", "sense")
            for citation in sense.findall("cit")
            if citation.get("type") in ("trans", "translation", "translationEquivalent")
            for quote in citation.findall("quote") + citation.findall("form/orth")
        ]
        for spelling in entry.findall("form/orth"):
            headword = drop_notes("".join(spelling.itertext()))
            yield from ((headword, translation) for translation in translations)
