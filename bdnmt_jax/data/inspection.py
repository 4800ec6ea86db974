"""What a task folder holds, what is wrong with it, and which config suits it."""

import contextlib
import dataclasses
import itertools
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from bdnmt_jax.data.coverage import Coverage, Texts, check_dictionaries, measure
from bdnmt_jax.data.survey import spread
from bdnmt_jax.data.task import Task, merge
from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import read_lines, read_pairs
from bdnmt_jax.text.words import count_words

SAMPLE_LINES = 20_000  # Of each file, and of each language for coverage.
LONG_LINE = 1_000  # Characters. Such a line is no sentence.
# Rules of thumb, in lines. See docs/inspecting.md.
MIN_MONOLINGUAL, MIN_PARALLEL = 5_000, 500


@dataclasses.dataclass(frozen=True)
class TextFile:
    name: str
    language: str
    lines: int
    blank: int
    long: int
    words: int  # Estimated from the sample, if the file has more lines than that.


@dataclasses.dataclass(frozen=True)
class DictionaryFile:
    name: str
    pairs: int
    identity_pairs: int


@dataclasses.dataclass(frozen=True)
class Overlap:
    """Lines of a held-out file that a training file has too, letter case and spacing aside."""

    held_out: str
    training: str
    lines: int
    first_line: int


@dataclasses.dataclass(frozen=True)
class Recommendation:
    config: str  # Or "gloss", which trains nothing.
    reason: str
    command: str


@dataclasses.dataclass
class Inspection:
    languages: tuple[str, ...]
    texts: list[TextFile] = dataclasses.field(default_factory=list)
    dictionaries: list[DictionaryFile] = dataclasses.field(default_factory=list)
    other_files: list[str] = dataclasses.field(default_factory=list)
    coverage: list[Coverage] = dataclasses.field(default_factory=list)
    overlaps: list[Overlap] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    errors: list[str] = dataclasses.field(default_factory=list)  # What would stop a run.
    recommendation: Recommendation | None = None

    @contextlib.contextmanager
    def noting_errors(self) -> Iterator[None]:
        """One look should find every fault, not just the first."""
        try:
            yield
        except UserError as error:
            if str(error) not in self.errors:
                self.errors.append(str(error))


def inspect(task: Task) -> Inspection:
    """Reads each training file once, and keeps only a sample of it."""
    found = Inspection(task.languages)
    known = {path for path, language in task.text_files().items() if language in task.languages}
    samples = {language: _read_language(task, language, found) for language in task.languages}
    for pair in itertools.combinations(task.languages, 2):
        _check_parallel(task, pair, found)
        with found.noting_errors():
            known.update(task.dictionary_files(*pair))
            _read_dictionaries(task, {language: samples[language] for language in pair}, found)
    found.other_files = [path.name for path in task.files() if path not in known]
    if not found.errors:
        with found.noting_errors():
            found.recommendation = _recommend(task, found)
    return found


def _kind(name: str) -> str:
    """`mono`, `train`, `valid` or `test`."""
    return name.partition(".")[0].partition("-")[0]


def _key(line: str) -> str:
    return "".join(line.lower().split())


def _read_language(task: Task, language: str, found: Inspection) -> list[str]:
    """Sizes up one language's files, and returns an even sample of its training text."""
    paths = [path for path, code in task.text_files().items() if code == language]
    held_out: dict[str, list[str]] = {}
    for path in paths:
        if _kind(path.name) in ("valid", "test"):
            with found.noting_errors():
                _scan(path, language, (), found)
                held_out[path.name] = [_key(line) for line in read_lines(path)]
    watched = {key for keys in held_out.values() for key in keys}
    samples = []
    for path in paths:
        if _kind(path.name) in ("mono", "train"):
            with found.noting_errors():
                sample, lines, seen = _scan(path, language, watched, found)
                samples.append((sample, lines))
                for name, keys in held_out.items():
                    if numbers := [number for number, key in enumerate(keys, 1) if key in seen]:
                        found.overlaps.append(Overlap(name, path.name, len(numbers), numbers[0]))
                        found.warnings.append(
                            f"{name} has {len(numbers):,} of its {len(keys):,} lines in "
                            f"{path.name}, the first at line {numbers[0]}. Such lines raise the "
                            "scores: remove them from the training text."
                        )
    total = max(sum(lines for _, lines in samples), SAMPLE_LINES)
    return [line for sample, n in samples for line in spread(sample, SAMPLE_LINES * n // total)]


def _scan(
    path: Path, language: str, watched: Collection[str], found: Inspection
) -> tuple[list[str], int, set[str]]:
    """A sample of the lines with text, how many there are, and the watched keys among them."""
    sample: list[str] = []
    seen = set()
    filled = blank = long = characters = 0
    stride = 1
    for line in read_lines(path):
        if not (key := _key(line)):
            blank += 1
            continue
        if key in watched:
            seen.add(key)
        if filled % stride == 0:
            sample.append(line[:LONG_LINE])
            if len(sample) == 2 * SAMPLE_LINES:
                sample, stride = sample[::2], 2 * stride
        filled += 1
        characters += len(line)
        long += len(line) > LONG_LINE
    sample = spread(sample, SAMPLE_LINES)
    words = count_words("\n".join(sample)) * characters // max(sum(map(len, sample)), 1)
    found.texts.append(TextFile(path.name, language, filled + blank, blank, long, words))
    if not filled:
        raise UserError(f"{path} has no text. Fill or remove it.")
    if long:
        found.warnings.append(
            f"{path.name} has {long:,} lines of over {LONG_LINE:,} characters. Training leaves "
            "out long lines: give it one sentence a line, as `bdnmt clean` does."
        )
    return sample, filled, seen


def _check_parallel(task: Task, pair: tuple[str, str], found: Inspection) -> None:
    lines = {text.name: text.lines for text in found.texts}
    for name in dict.fromkeys(name.partition(".")[0] for name in lines if _kind(name) != "mono"):
        with found.noting_errors():
            if task.has_parallel(name, *pair):
                first, second = task.parallel(name, *pair)
                if lines.get(first.name) != lines.get(second.name):
                    read_pairs(first, second)  # Refuses them as training does.


def _read_dictionaries(task: Task, texts: Texts, found: Inspection) -> None:
    source, target = texts
    dictionaries = task.dictionaries(source, target)
    for dictionary in dictionaries:
        pairs = set(dictionary.pairs)
        identical = sum(left.lower() == right.lower() for left, right in pairs)
        found.dictionaries.append(DictionaryFile(dictionary.path.name, len(pairs), identical))
    if dictionaries:
        lexicons = merge(dictionaries, source), merge(dictionaries, target)
        found.coverage += (coverages := measure(lexicons, texts))
        check_dictionaries(dictionaries, coverages, texts)
        found.warnings += [warning for each in coverages for warning in each.warnings()]


def _recommend(task: Task, found: Inspection) -> Recommendation:
    """For the first two languages."""
    source, target = pair = task.languages[:2]
    sizes = {text.name: text.lines - text.blank for text in found.texts}
    parallel = 0
    if task.has_parallel("train", *pair):
        parallel = min(sizes[path.name] for path in task.parallel("train", *pair))
    try:
        monolingual = min(sizes[task.monolingual("mono", language).name] for language in pair)
    except UserError:
        if not parallel:
            raise
        monolingual = 0
    dictionary = bool(task.dictionary_files(*pair))

    if parallel and parallel >= monolingual:
        config, reason = "mt", "There is at least as much parallel text as monolingual text."
    elif parallel >= MIN_PARALLEL:
        config = "low_resource" if dictionary else "low_resource:no_dictionary"
        reason = "There is some parallel text, and more monolingual text."
    elif not dictionary:
        config = "unsupervised"
        reason = "There is no dictionary. Expect little without one, or without far more text."
    elif monolingual >= MIN_MONOLINGUAL:
        config, reason = "acp_at", "There is monolingual text and a dictionary."
    else:
        config, reason = "gloss", "So little text is unlikely to train a better model."
    folder = str(task.folder)
    if config == "gloss":
        arguments = ["gloss", folder, f"--from={source}", f"--to={target}"]
    else:
        arguments = ["train", f"--config={config}", f"--config.data.dir={folder}"]
        arguments += [f"--config.data.languages={source},{target}", "--config.minutes=20"]
    return Recommendation(config, reason, shlex.join(["bdnmt", *arguments]))
