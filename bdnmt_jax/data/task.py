"""A task folder: which of its files hold which text and which dictionaries."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import regex

from bdnmt_jax.bucket import local_copy
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import read_dictionary
from bdnmt_jax.lexicon.formats.entries import Pair
from bdnmt_jax.lexicon.lexicon import Lexicon
from bdnmt_jax.text.lines import plain_name, read_pairs

_TEXT = regex.compile(
    r"(?:mono|train|valid|test)(?:-[^.]+)?(?:\.[^.]+-[^.]+)??"
    r"\.(?P<language>(?!txt$)[^.]+)(?:\.txt)?"
)
_CODE = regex.compile(
    r"(?!(?:tsv|csv|zip|bak|md|log|out|err|sh|py)$)[a-z]{2,3}(?:[-_][A-Za-z0-9]+)*"
)
_DICTIONARY = regex.compile(r"(?P<name>dictionary(?:-[^.]+)?)\.(?P<direction>[^.]+)(?:\..+)?")


class Dictionary(NamedTuple):
    path: Path
    languages: tuple[str, str]  # Of the headwords and of the translations, by the file's name.
    pairs: list[Pair]


@dataclasses.dataclass(frozen=True)
class Task:
    """Finds files by name, as docs/data.md lays them out. Never writes to the folder."""

    folder: Path
    languages: tuple[str, ...]

    @classmethod
    def open(cls, folder: Path, languages: Sequence[str] = (), many: bool = False) -> Self:
        """Checks the languages against the files' names, or infers two, or if allowed, `many`."""
        folder = local_copy(folder)
        if not folder.is_dir():
            raise UserError(f"{folder}: no such folder. Name the folder that holds the data files.")
        task = cls(folder, tuple(languages))
        if not languages:
            return cls(folder, task._infer_languages(many))
        if len(languages) < 2 or len(set(languages)) < len(languages):
            raise UserError(
                f"The languages are {','.join(languages)}. Give two or more different codes."
            )
        for language in languages:
            code = regex.compile(rf"[.-]{regex.escape(language)}(?:[.-]|$)")
            if not any(code.search(path.name) for path in task.files()):
                raise UserError(
                    f"{folder} has no file for the language {language!r}, such as mono.{language}. "
                    f"{task._contents()}"
                )
        return task

    def files(self) -> list[Path]:
        """Every visible file. A dictd dictionary counts once, by its body and not its index."""
        try:
            paths = sorted(path for path in self.folder.iterdir() if not path.is_dir())
        except OSError as error:
            raise UserError(f"{self.folder}: cannot be read ({error.strerror}).") from None
        names = map(plain_name, paths)
        indexes = {name.removesuffix("dict") + "index" for name in names if name.endswith(".dict")}
        return [
            path
            for path in paths
            # Editors leave backups and lock files beside the file that is open.
            if not path.name.startswith((".", "~"))
            and not path.name.endswith("~")
            and plain_name(path) not in indexes
        ]

    def text_files(self) -> dict[Path, str]:
        """Each file that is named as text, with its language, whether declared or not."""
        matches = {path: _TEXT.fullmatch(plain_name(path)) for path in self.files()}
        named = {path: match["language"] for path, match in matches.items() if match}
        return {
            p: code for p, code in named.items() if code in self.languages or _CODE.fullmatch(code)
        }

    def monolingual(self, name: str, language: str) -> Path:
        """The file of a corpus such as `mono` or `mono-legal`, or one side of `train`."""
        stems = [name]
        for other in self.languages:
            stems += [f"{name}.{language}-{other}", f"{name}.{other}-{language}"]
        for stem in stems:
            if path := self._find(f"{stem}.{language}"):
                return path
        raise UserError(
            f"{self.folder / f'{name}.{language}'} is missing. "
            f"It should hold text in {language}, one sentence a line. {self._contents()}"
        )

    def parallel(self, name: str, source: str, target: str) -> tuple[Path, Path]:
        """The source and target files of a set such as `train` or `test-flores`."""
        if paths := self._find_parallel(name, source, target):
            return paths
        raise UserError(
            f"{self.folder} has no {name}.{source} and {name}.{target}. "
            f"They should translate each other line by line. {self._contents()}"
        )

    def references(self, name: str, source: str, target: str) -> list[tuple[str, str]]:
        """The lines of a set to score on, blank ones included."""
        pairs = list(read_pairs(*(paths := self.parallel(name, source, target))))
        if not any(map(all, pairs)):
            raise UserError(f"{paths[0]} and {paths[1]} have no text. Fill or remove them.")
        return pairs

    def has_parallel(self, name: str, source: str, target: str) -> bool:
        """Whether a parallel set exists. One side without the other is an error."""
        return self._find_parallel(name, source, target) is not None

    def test_sets(self, source: str, target: str) -> list[str]:
        """The names of the test sets for two languages, `test` first."""
        names = sorted({path.name.partition(".")[0] for path in self.files()})
        return [
            name
            for name in names
            if name.partition("-")[0] == "test" and self.has_parallel(name, source, target)
        ]

    def dictionary_files(self, source: str, target: str, names: Sequence[str] = ()) -> list[Path]:
        """The dictionaries between two languages in either direction: all, or those named."""
        return [path for path, _ in self._select_dictionaries(source, target, names)]

    def dictionaries(self, source: str, target: str, names: Sequence[str] = ()) -> list[Dictionary]:
        """The same files, read."""
        orders = {f"{source}-{target}": (source, target), f"{target}-{source}": (target, source)}
        return [
            Dictionary(path, orders[direction], read_dictionary(path))
            for path, direction in self._select_dictionaries(source, target, names)
        ]

    def lexicons(
        self, source: str, target: str, names: Sequence[str] = ()
    ) -> tuple[Lexicon, Lexicon]:
        """Source to target, and the reverse."""
        dictionaries = self.dictionaries(source, target, names)
        return merge(dictionaries, source), merge(dictionaries, target)

    def _text_languages(self) -> set[str]:
        return set(self.text_files().values())

    def _infer_languages(self, many: bool) -> tuple[str, ...]:
        found = sorted(self._text_languages())
        directions = [direction for _, _, direction in self._dictionaries()]
        if len(found) < 2:
            codes = (
                code for both in directions if both.count("-") == 1 for code in both.split("-")
            )
            found = sorted({*found, *codes})
        if len(found) < 2:
            raise UserError(
                f"{self.folder} does not have files in two languages. Name them like mono.en, "
                f"mono.fr and dictionary.en-fr.txt. {self._contents()}"
            )
        if len(found) > 2 and many:
            return tuple(found)
        if len(found) > 2:
            raise UserError(
                f"{self.folder} has files in {', '.join(found)}. Say which languages to use, with "
                "--config.data.languages, --languages or --from and --to, as the command has them."
            )
        orders = {f"{first}-{second}": (first, second) for first, second in (found, found[::-1])}
        return next((orders[name] for name in directions if name in orders), tuple(found))

    def _dictionaries(self) -> list[tuple[Path, str, str]]:
        """The path, name and direction of each dictionary, the unnamed ones first."""
        found = [
            (path, match["name"], match["direction"])
            for path in self.files()
            if (match := _DICTIONARY.fullmatch(path.name))
        ]
        return sorted(found, key=lambda dictionary: dictionary[1])

    def _select_dictionaries(
        self, source: str, target: str, names: Sequence[str]
    ) -> list[tuple[Path, str]]:
        dictionaries = self._dictionaries()
        for path, _, direction in dictionaries:
            if "-" not in direction:
                raise UserError(
                    f"{path}: the name does not give the languages. "
                    f"Name it like dictionary.{source}-{target}{path.suffix}, headwords first."
                )
        for name in names:
            if all(name != known for _, known, _ in dictionaries):
                raise UserError(f"{self.folder} has no dictionary {name!r}. {self._contents()}")
        return [
            (path, direction)
            for path, name, direction in dictionaries
            if direction in (f"{source}-{target}", f"{target}-{source}")
            and (name in names or not names)
        ]

    def _find(self, name: str) -> Path | None:
        paths = [path for path in self.files() if plain_name(path).removesuffix(".txt") == name]
        if len(paths) > 1:
            raise UserError(f"{paths[0]} and {paths[1]} both stand for {name}. Keep only one.")
        return paths[0] if paths else None

    def _find_parallel(self, name: str, source: str, target: str) -> tuple[Path, Path] | None:
        for stem in (f"{name}.{source}-{target}", f"{name}.{target}-{source}", name):
            first, second = (self._find(f"{stem}.{language}") for language in (source, target))
            if first and second:
                return first, second
            # In a folder with more languages, the file may belong to another pair.
            others = self._text_languages() - {source, target}
            if (present := first or second) and not any(
                self._find(f"{stem}.{other}") for other in others
            ):
                raise UserError(
                    f"{present} has no translation beside it. "
                    f"Add {stem}.{target if first else source}, or remove the file."
                )
        return None

    def _contents(self) -> str:
        names = [path.name for path in self.files()]
        listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        return f"The folder holds {listed or 'no files'}."


def merge(dictionaries: Sequence[Dictionary], source: str) -> Lexicon:
    """The dictionaries with headwords in `source`, then the others inverted."""
    own = [pair for each in dictionaries if each.languages[0] == source for pair in each.pairs]
    opposite = [pair for each in dictionaries if each.languages[0] != source for pair in each.pairs]
    return Lexicon.from_pairs(own + [(right, left) for left, right in opposite])
