"""Raw text to one clean sentence a line."""

import collections
import hashlib
import logging
from collections.abc import Iterable, Iterator

import regex
from py3langid import langid

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.languages import script, standard_code
from bdnmt_jax.text.sentences import split_sentences
from bdnmt_jax.text.words import UNSPACED, count_words

logger = logging.getLogger(__name__)

# Short sentences and close languages are often misjudged, so another language must be this many
# times as probable as the wanted one.
_ODDS = 10.0
_MAX_WORD_CHARACTERS = 1000
_CONTROL = regex.compile(r"\p{Cc}")


class Sieve:
    """Lets through each sentence of a fitting length once, and counts the others by reason."""

    def __init__(self, min_words: int, max_words: int) -> None:
        if not 0 <= min_words <= max_words:
            raise UserError(
                f"The limits are {min_words} to {max_words} words. "
                "Give a minimum from 0 to the maximum."
            )
        self._min_words, self._max_words = min_words, max_words
        self._seen: set[bytes] = set()
        self.kept = 0
        self.dropped: collections.Counter[str] = collections.Counter()

    def keeps(self, sentence: str) -> bool:
        if reason := self.fault(sentence):
            self.dropped[reason] += 1
        self.kept += not reason
        return not reason

    def fault(self, sentence: str) -> str | None:
        """Why a sentence is dropped, if it is."""
        if not any(map(str.isalpha, sentence)):
            return "without letters"
        words = length_in_words(sentence)
        if words < self._min_words:
            return "too short"
        if words > self._max_words or max(map(len, sentence.split())) > _MAX_WORD_CHARACTERS:
            return "too long"
        digest = hashlib.blake2b(sentence.encode(), digest_size=12).digest()
        if digest in self._seen:
            return "repeated"
        self._seen.add(digest)
        return None

    def summary(self) -> str:
        return summarise(self.kept, self.dropped, "sentences")


class Cleaner(Sieve):
    """Also splits paragraphs, and drops what is damaged or in another language."""

    def __init__(self, language: str, min_words: int, max_words: int) -> None:
        super().__init__(min_words, max_words)
        self._language, self._code = language, standard_code(language)
        identifier = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)
        self._rank = identifier.rank
        # It has seen a language only in its usual script, or a variety of that.
        usual_script = script(language) in (script(self._code), "Hant", "Hang")
        self._identifies = usual_script and self._code in identifier.labels
        if not self._identifies:
            logger.warning(
                "The language identifier does not know %s, so no sentence is dropped for its "
                "language.",
                language,
            )

    def clean(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            yield from filter(self.keeps, split_sentences(_CONTROL.sub(" ", line), self._language))

    def fault(self, sentence: str) -> str | None:
        if "\ufffd" in sentence:
            return "with bytes that are not UTF-8"
        return super().fault(sentence) or self._other_language(sentence)

    def _other_language(self, sentence: str) -> str | None:
        if not self._identifies:
            return None
        probabilities = dict(self._rank(sentence))
        foreign = max(probabilities.values()) > _ODDS * probabilities[self._code]
        return "in another language" if foreign else None


def length_in_words(sentence: str) -> int:
    """What lies between spaces, as Moses counts, or an estimate for a script without them."""
    return count_words(sentence) if UNSPACED.search(sentence) else len(sentence.split())


def summarise(kept: int, dropped: collections.Counter[str], noun: str) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.most_common())
    return f"Kept {kept:,} of {kept + dropped.total():,} {noun}. Dropped: {reasons or 'none'}."
