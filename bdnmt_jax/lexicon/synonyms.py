"""Synonyms found by going through a dictionary and back (Tikhonov 2023, section 6.2)."""

from bdnmt_jax.lexicon.lexicon import Lexicon


def expand_synonyms(lexicon: Lexicon, reverse: Lexicon, weight: float = 0.1) -> Lexicon:
    """Gives each headword the translations of the words that share a translation with it.

    The new ones come last, at `weight` times the headword's weakest. Swap the arguments to expand
    the other direction.
    """
    entries = {}
    for headword, own in lexicon.entries.items():
        synonyms = (word for translation in own for word in reverse.translations(translation))
        borrowed = (other for word in synonyms for other in lexicon.translations(word))
        low = weight * min(own.values(), default=1.0)
        entries[headword] = own | {other: low for other in borrowed if other not in own}
    return Lexicon(entries)
