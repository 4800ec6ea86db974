"""LibreOffice's help pages, with a FreeDict or Apertium dictionary, from Debian's packages."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import lxml.html
import regex

from bdnmt_jax.data.presets import debian
from bdnmt_jax.data.presets.splits import write_monolingual, write_parallel
from bdnmt_jax.errors import UserError
from bdnmt_jax.text.languages import standard_code
from bdnmt_jax.text.lines import normalise

MIN_WORDS, MAX_WORDS = 4, 30  # Of the English paragraph.
BLOCK = 50  # Neighbouring paragraphs are alike, so they stay in one set.
HELD_OUT = 500  # Paragraphs in each of `valid` and `test`.
_HELP = "libreoffice-help-"
# Leaves out embedded copies, code, and paragraphs whose wording depends on the reader's system.
_PARAGRAPHS = (
    "//div[@id='DisplayArea']//*[starts-with(@id, 'par_') or starts-with(@id, 'hd_')]"
    "[not(contains(@class, 'code') or .//*[@hidden])]"
)


def build(folder: Path, pair: tuple[str, str], scratch: Path) -> list[str]:
    packages = debian.package_names(scratch)
    helps = {code: _help_package(code, packages) for code in ("en", *pair)}
    credit = _write_dictionaries(folder, pair, packages, scratch)
    pages = {code: _paragraphs(package, scratch) for code, package in helps.items()}
    rows = list(_translations(pages, pair))
    if len(rows) < 4 * HELD_OUT:
        raise UserError(
            f"Only {len(rows):,} paragraphs of LibreOffice's help are in both {pair[0]} and "
            f"{pair[1]}, and the preset needs {4 * HELD_OUT:,}. Choose other data.languages."
        )
    blocks = [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]
    random.Random(0).shuffle(blocks)
    rows = [row for block in blocks for row in block]
    end = 2 * HELD_OUT + (len(rows) - 2 * HELD_OUT) // 4
    write_parallel(folder, "test", pair, rows[:HELD_OUT])
    write_parallel(folder, "valid", pair, rows[HELD_OUT : 2 * HELD_OUT])
    write_parallel(folder, "train", pair, rows[2 * HELD_OUT : end])
    write_monolingual(folder, pair, rows[end:])
    return ["Text: LibreOffice help (The Document Foundation and translators), MPL-2.0.", credit]


def _help_package(code: str, packages: set[str]) -> str:
    package = _HELP + ("en-us" if code == "en" else code.lower())
    if package in packages:
        return package
    found = (regex.fullmatch(rf"{_HELP}(?!en-)(\w{{2,3}})(-\w\w)?", name) for name in packages)
    codes = sorted(match[1] + (match[2] or "").upper() for match in found if match)
    remedy = f"Choose from en, {', '.join(codes)}" if codes else "Run `sudo apt-get update` first"
    raise UserError(f"apt knows no package {package}. {remedy}.")


def _paragraphs(package: str, scratch: Path) -> dict[tuple[str, str], str]:
    """By page and element id, which are the same in every language."""
    paragraphs: dict[tuple[str, str], str] = {}
    parser = lxml.html.HTMLParser(encoding="utf-8")
    for path, content in debian.binary_files(package, r"/text/.+\.html$", scratch):
        for element in lxml.html.fromstring(content, parser=parser).xpath(_PARAGRAPHS):
            for line_break in element.iter("br"):
                line_break.text = " "
            text = normalise(" ".join(element.text_content().split()))
            paragraphs.setdefault((path.partition("/text/")[2], element.get("id")), text)
    return paragraphs


def _translations(
    pages: dict[str, dict[tuple[str, str], str]], pair: tuple[str, str]
) -> Iterator[tuple[str, str]]:
    """No text comes twice, so none can be in two sets."""
    seen: set[str] = set()
    for key, english in sorted(pages["en"].items(), key=lambda item: item[0][0]):
        first, second = (pages[code].get(key, "") for code in pair)
        # The help shows English where nobody has translated a paragraph.
        translated = all(pages[code].get(key) != english for code in pair if code != "en")
        fits = first and second and MIN_WORDS <= len(english.split()) <= MAX_WORDS
        if translated and fits and seen.isdisjoint(keys := (first.lower(), second.lower())):
            seen.update(keys)
            yield first, second


def _write_dictionaries(
    folder: Path, pair: tuple[str, str], packages: set[str], scratch: Path
) -> str:
    """FreeDict's in each direction that it has, or else Apertium's. Returns the credit."""
    if freedict := _by_direction(packages, "dict-freedict-{}", pair):
        for direction, package in freedict.items():
            for path, content in debian.binary_files(package, r"\.(index|dict\.dz)$", scratch):
                ending = Path(path).name.partition(".")[2]
                (folder / f"dictionary.{direction}.{ending}").write_bytes(content)
        return (
            f"Dictionary: FreeDict ({', '.join(freedict.values())}), mostly GPL or CC BY-SA. "
            "Each .dict.dz file states its own licence at its start."
        )
    for package in _by_direction(packages, "apertium-{}", pair).values():
        # The package itself holds only a compiled transducer.
        files = dict(debian.source_files(package, r"-\w+\.(meta)?dix$", scratch))
        for direction, path in _by_direction(files, r".*\.{}\.(?:meta)?dix", pair).items():
            (folder / f"dictionary.{direction}.dix").write_bytes(files[path])
            return f"Dictionary: Apertium ({package}), GPL."
    raise UserError(
        f"apt knows no FreeDict or Apertium dictionary between {pair[0]} and {pair[1]}. "
        "Choose other data.languages: `apt-cache search dict-freedict` lists some."
    )


def _by_direction(names: Iterable[str], pattern: str, pair: tuple[str, str]) -> dict[str, str]:
    """The names that hold the pair's codes, in any spelling, where the pattern has `{}`."""
    directions = {tuple(map(standard_code, both)): "-".join(both) for both in (pair, pair[::-1])}
    compiled = regex.compile(pattern.format("([a-z]+)-([a-z]+)"))
    # Apertium's shorter names are stand-ins for its longer ones, which therefore win.
    return {
        directions[codes]: name
        for name in sorted(names, key=lambda name: (len(name), name))
        if (match := compiled.fullmatch(name))
        and (codes := tuple(map(standard_code, match.groups()))) in directions
    }
