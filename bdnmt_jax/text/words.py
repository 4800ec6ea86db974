"""What counts as a word, for every part that looks words up."""

import regex

# Stand-ins for words that bypass the model (see lexicon/slots.py): private-use characters.
SLOTS = "".join(chr(0xE000 + index) for index in range(8))

# Letters, digits, combining marks, and the joiners that Persian and Indic words contain.
WORD_CHARACTER = r"[\p{L}\p{N}\p{M}\u200c\u200d]"
WORD = regex.compile(f"{WORD_CHARACTER}+")
LETTERS = regex.compile(r"[\p{L}\p{M}\u200c\u200d]+")  # A word without digits.
# A word or one other visible character, so `l'eau` is three tokens.
TOKEN = regex.compile(rf"{WORD_CHARACTER}+|\S")
# A character of a script that puts no spaces between words, where a "word" is a whole clause.
UNSPACED = regex.compile(r"([\p{Han}\p{Line_Break=SA}\p{Hiragana}\p{Katakana}])")


def copy_case(model: str, text: str) -> str:
    """Capitalises `text` as `model` is capitalised. Never lowers a letter."""
    if len(model) > 1 and model.isupper():
        return text.upper()
    return text[:1].upper() + text[1:] if model[:1].isupper() else text
