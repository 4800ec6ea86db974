"""How dictionaries of any format write an entry: notes in brackets, lists of translations."""

import regex

from bdnmt_jax.text.lines import normalise

Pair = tuple[str, str]

# Zero-width spaces and direction marks come along when text is pasted from a page.
_EDGES = " \u200b\u200e\u200f\u2060\ufeff"
_NOTE = regex.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|<[^<>]*>|（[^（）]*）")
_SLASHED = regex.compile(r"(?<!\S)/+[^\s/][^/]*/+(?![^\s,;])")
# A comma inside a number separates nothing, nor does the slash of `km/h`.
_SEPARATOR = regex.compile(r"[;|\n；，、،؛]|(?<!\d),|,(?!\d)|\s/\s")


def tidy(text: str) -> str:
    """NFC, with single spaces between words and nothing invisible around them."""
    return normalise(text if text.isalnum() else " ".join(text.split()).strip(_EDGES))


def drop_notes(text: str) -> str:
    """Removes remarks in brackets of any kind and pronunciations between slashes."""
    text = _SLASHED.sub("", text)
    for _ in range(4):  # Brackets nest, but not deeply.
        text, found = _NOTE.subn("", text)
        if not found:
            break
    return text


def alternatives(text: str) -> list[str]:
    """The items of a list such as `chat (m), chatte; minou`, without their notes."""
    return _SEPARATOR.split(drop_notes(text))
