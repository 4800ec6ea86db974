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
# The bound keeps a search linear in a long line without spaces.
URL = r"\w{1,32}://\S*[\w/]"

# A letter of a script that puts no spaces between words, where a `WORD` is a whole clause until
# text/segmenter.py has split it. Line-break class SA is Thai, Lao, Khmer, Burmese and their kin.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}ーｰﾞﾟ]")
# Such a letter with its vowel signs, tone marks and stacked consonants. No word ends inside one.
CLUSTER = regex.compile(
    rf"\p{{Logical_Order_Exception}}*{UNSPACED.pattern}"
    rf"(?:\p{{InSC=Invisible_Stacker}}{UNSPACED.pattern}|[\p{{M}}\p{{Line_Break=CJ}}\u200c\u200d]"
    r"|(?!\p{Logical_Order_Exception})(?=\p{Line_Break=SA})\p{InSC=Vowel_Dependent})*"
)
_CLUSTERS_A_WORD = 2


def split_tokens(line: str) -> list[str]:
    """The `TOKEN`s of raw text in any script. Each `CLUSTER` is a token of its own."""
    return TOKEN.findall(CLUSTER.sub(r" \g<0> ", line))


def count_words(line: str) -> int:
    """The words in raw text. In a script without spaces, an estimate that needs no dictionary."""
    rest, clusters = CLUSTER.subn(" ", line)
    return len(WORD.findall(rest)) + -(-clusters // _CLUSTERS_A_WORD)


def opens_sentence(text: str) -> bool:
    """Whether the text starts with a capital, or in a script without spaces, which has none."""
    return text[:1].isupper() or UNSPACED.match(text) is not None


def is_shouted(word: str) -> bool:
    """Whether it is all in capitals. One capital alone, as in `I` or `L'`, does not show that."""
    return word.isupper() and sum(map(str.isupper, word)) > 1


def copy_case(model: str, text: str) -> str:
    """Capitalises `text` as `model` is capitalised. Never lowers a letter."""
    if is_shouted(model):
        return text.upper()
    return text[:1].upper() + text[1:] if model[:1].isupper() else text
