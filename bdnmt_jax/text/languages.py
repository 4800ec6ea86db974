"""What a language code means, whether it is written `zh`, `zh-CN` or `zho_Hans`."""

import functools

from babel import Locale, localedata
from babel.core import get_global


def standard_code(language: str) -> str:
    """The shortest code of a language, without script or region: `fra_Latn` gives `fr`."""
    code = _subtags(language)[0]
    return _subtags(get_global("language_aliases").get(code, code))[0]


def script(language: str) -> str:
    """The ISO 15924 script that a code states or implies, such as `Thai`. Empty if unknown."""
    likely = get_global("likely_subtags").get(standard_code(language), "")
    subtags = _subtags(language)[1:] + _subtags(likely)[1:]
    return next((subtag.title() for subtag in subtags if len(subtag) == 4), "")


@functools.cache
def language_names(language: str) -> dict[str, str]:
    """What a language calls others, by their standard codes. Empty if that is not known."""
    code = standard_code(language)
    return dict(Locale(code).languages) if code and localedata.exists(code) else {}


def _subtags(language: str) -> list[str]:
    return language.lower().replace("_", "-").split("-")
