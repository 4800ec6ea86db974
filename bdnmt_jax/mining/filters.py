"""Reasons to reject a pair, whatever its score."""

import regex

from bdnmt_jax.text.cleaning import length_in_words
from bdnmt_jax.text.words import WORD

# `1,000`, `1.000` and `1 000` are one number. Other marks part numbers, so `1.5` equals `1,5`.
_NUMBER = regex.compile(r"(?<!\d)\d{1,3}(?:[ .,'’٬]\d{3})+(?!\d)|\d{1,30}")
_MOST_SPELT_DIGITS = 2  # Writers spell out `twenty-five thousand`, but not 1987.


def fault(source: str, target: str, max_ratio: float, check_numbers: bool) -> str | None:
    """Why a pair is rejected, if it is."""
    shorter, longer = sorted(map(length_in_words, (source, target)))
    if longer > max_ratio * shorter:
        return "of unequal length"
    if WORD.findall(source.lower()) == WORD.findall(target.lower()):
        return "the same on both sides"
    if check_numbers and numbers_disagree(source, target):
        return "with numbers that disagree"
    return None


def numbers_disagree(source: str, target: str) -> bool:
    """Whether each has a number that the other lacks, or one has a number too long to spell out."""
    first, second = _numbers(source), _numbers(target)
    unmatched = [
        [number for number in own if not any(_alike(number, other) for other in others)]
        for own, others in ((first, second), (second, first))
    ]
    digits = (len(str(number).rstrip("0")) for side in unmatched for number in side)
    return all(unmatched) or max(digits, default=0) > _MOST_SPELT_DIGITS


def _numbers(sentence: str) -> set[int]:
    """In the digits of any script. Zeros are left out, as only some write them in `9:00`."""
    found = ("".join(filter(str.isdecimal, text)) for text in _NUMBER.findall(sentence))
    return {int(digits[:30] or 0) for digits in found} - {0}


def _alike(first: int, second: int) -> bool:
    """Equal, or one thing in two conventions: 7 pm, 19h; the 1980s, the 80s; 9 thousand, 9000."""
    small, large = sorted((first, second))
    hour = small < 12 and large == small + 12
    decade = small % 10 == 0 and small < 100 and large == 1900 + small
    return large in (small, small * 10**3, small * 10**6) or hour or decade
