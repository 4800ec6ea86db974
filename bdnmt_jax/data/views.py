"""A language as the model meets it: as written, or anchored."""

from collections.abc import Sequence
from typing import NamedTuple


class View(NamedTuple):
    """Anchored text has its dictionary words replaced by translations (Duan et al. 2020)."""

    language: int  # Its place in `config.data.languages`.
    anchored: bool = False

    @property
    def tag(self) -> int:
        """Each view has its own language embedding, so one model can hold all of them."""
        return 2 * self.language + self.anchored

    @classmethod
    def from_tag(cls, tag: int) -> "View":
        return cls(tag // 2, bool(tag % 2))

    def name(self, languages: Sequence[str]) -> str:
        return languages[self.language] + "-anchored" * self.anchored


def plain(language: int) -> View:
    return View(language)


def anchored(language: int) -> View:
    return View(language, anchored=True)


class Direction(NamedTuple):
    source: View
    target: View

    def name(self, languages: Sequence[str]) -> str:
        """Such as `en-fr`."""
        return "-".join(languages[view.language] for view in self)
