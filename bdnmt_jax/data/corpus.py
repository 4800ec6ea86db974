"""Names the text that an objective trains on, and reads it from a task folder."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import read_lines, read_pairs

# `pseudo` is `mono` in the first language, with its word-by-word translation standing for the
# second (Tikhonov 2023). `pseudo-legal` is made from `mono-legal`.
PSEUDO = "pseudo"


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str  # Such as "mono", "mono-legal", "train", "pseudo", or "train+mono" for both.
    languages: tuple[int, ...]  # One for monolingual text; two for parallel text.
    max_lines: int = 0  # Reads only the first lines of each part. 0 reads all.
    glossed: bool = False  # Gives monolingual text a second side: its dictionary translation.
    mined: bool = False  # Stands for the pairs found in two monolingual corpora of this name.

    @property
    def key(self) -> str:
        """The name of its token store."""
        parts = [self.name, "-".join(map(str, self.languages)), str(self.max_lines or "all")]
        return ".".join(parts + ["glossed"] * self.glossed + ["mined"] * self.mined)

    @property
    def parts(self) -> list["Corpus"]:
        """The corpora that its name joins."""
        return [dataclasses.replace(self, name=name) for name in self.name.split("+")]

    @property
    def pseudo(self) -> bool:
        return any(part.name.partition("-")[0] == PSEUDO for part in self.parts)

    @property
    def originals(self) -> list["Corpus"]:
        """The real text that each part is read or made from."""
        return [
            Corpus(part.name.replace(PSEUDO, "mono", 1), (0,), self.max_lines)
            if part.pseudo
            else part
            for part in self.parts
        ]

    def paths(self, task: Task) -> tuple[Path, ...]:
        return tuple(path for original in self.originals for path in original._files(task))

    def read(self, task: Task) -> Iterator[tuple[str, ...]]:
        """Yields each real line's sides, with plain single spaces. A side may be blank."""
        for original in self.originals:
            paths = original._files(task)
            lines = read_pairs(*paths) if len(paths) == 2 else zip(read_lines(paths[0]))
            for sides in itertools.islice(lines, self.max_lines or None):
                yield tuple(" ".join(side.split()) for side in sides)

    def _files(self, task: Task) -> tuple[Path, ...]:
        codes = [task.languages[language] for language in self.languages]
        if len(codes) == 1 or self.mined:
            return tuple(task.monolingual(self.name, code) for code in codes)
        return task.parallel(self.name, *codes)


def language_lines(language: int, corpora: Iterable[Corpus], task: Task) -> Iterator[str]:
    """All the text in one language that the run trains on, each file once."""
    limits: dict[str, list[int]] = {}
    for corpus in (original for each in corpora for original in each.originals):
        if language in corpus.languages:
            limits.setdefault(corpus.name, []).append(corpus.max_lines)
    for name, caps in limits.items():
        corpus = Corpus(name, (language,), max(caps) if all(caps) else 0)
        if not any(line for (line,) in corpus.read(task)):
            raise UserError(f"{corpus.paths(task)[0]} has no text.")
        yield from (line for (line,) in corpus.read(task))
