"""Apertium's bilingual `.dix` files, from the left side to the right."""

from pathlib import Path
from xml.etree.ElementTree import Element

from bdnmt_jax.lexicon.formats.entries import Pair
from bdnmt_jax.lexicon.formats.files import load_elements


def read(path: Path) -> list[Pair]:
    """Pairs of lemmas. Those that Apertium uses only from right to left come last."""
    preferred: list[Pair] = []
    others: list[Pair] = []
    for section in load_elements(path, "section"):
        for entry in section.iter("e"):
            if entry.get("i") != "yes" and entry.find("re") is None:
                pair = _side(entry, "l"), _side(entry, "r")
                (others if entry.get("r") == "RL" else preferred).append(pair)
    return preferred + others


def _side(entry: Element, tag: str) -> str:
    # <i> and <ig> hold text that both sides share.
    return "".join(_text(part) for part in entry.iter() if part.tag in (tag, "i", "ig"))


def _text(part: Element) -> str:
    for blank in part.iter():
        if blank.tag in ("b", "j"):  # A space, and a join between two lemmas.
            blank.text = " "
    return "".join(part.itertext())
