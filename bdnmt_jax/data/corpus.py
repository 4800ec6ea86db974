"""Names the text that an objective trains on, and reads it from a task folder."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from bdnmt_jax.data.task import Task
from bdnmt_jax.text.lines import read_lines, read_pairs


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str  # Such as "mono", "mono-legal" or "train".
    languages: tuple[int, ...]  # One for monolingual text; two for parallel text.
    max_lines: int = 0  # Reads only the first lines. 0 reads all.
    glossed: bool = False  # Gives monolingual text a second side: its dictionary translation.

    @property
    def key(self) -> str:
        """The name of its token store."""
        parts = [self.name, "-".join(map(str, self.languages)), str(self.max_lines or "all")]
        return ".".join(parts + ["glossed"] * self.glossed)

    def paths(self, task: Task) -> tuple[Path, ...]:
        codes = [task.languages[language] for language in self.languages]
        if len(codes) == 1:
            return (task.monolingual(self.name, codes[0]),)
        return task.parallel(self.name, *codes)

    def read(self, task: Task) -> Iterator[tuple[str, ...]]:
        """Yields each line's sides, with plain single spaces. A side may be blank."""
        paths = self.paths(task)
        lines = read_pairs(*paths) if len(paths) == 2 else zip(read_lines(paths[0]))
        for sides in itertools.islice(lines, self.max_lines or None):
            yield tuple(" ".join(side.split()) for side in sides)
