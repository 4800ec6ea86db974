"""Finding a task's files by their names."""

import pytest

from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError


@pytest.fixture
def open_task(tmp_path):
    def create(names, languages=()):
        for name in names.split():
            (tmp_path / name).touch()
        return Task.open(tmp_path, languages)

    return create


def names_of(paths):
    return [path.name for path in paths]


@pytest.mark.parametrize(
    ("names", "languages"),
    [
        ("mono.fr mono.en", ("en", "fr")),
        ("mono.en mono.eu dictionary.eu-en.dix dictionary-a.en-eu.txt", ("eu", "en")),
        ("train.en.gz train.fr.txt test.tsv README.md .mono.de.swp", ("en", "fr")),
        ("mono.en mono.pt-BR dictionary.pt-BR-en.csv", ("pt-BR", "en")),
        ("mono-web.eng_Latn mono-web.zho_Hans", ("eng_Latn", "zho_Hans")),
        ("train.en-kk.en train.en-kk.kk", ("en", "kk")),
        ("mono.en dictionary.fr-en.txt", ("fr", "en")),
    ],
)
def test_languages_are_inferred(open_task, names, languages):
    assert open_task(names).languages == languages


@pytest.mark.parametrize(
    ("names", "languages", "message"),
    [
        ("", (), "no files"),
        ("english.txt french.txt", (), "like mono.en.* holds english.txt, french.txt"),
        ("mono.en mono.fr mono.de", (), "de, en, fr. Say which"),
        ("mono.en mono.fr", ("en", "de"), "no file for the language 'de'"),
        ("mono.en mono.fr", ("en",), "two or more"),
        ("mono.en mono.fr", ("en", "en"), "two or more different"),
    ],
)
def test_unclear_languages_are_refused(open_task, names, languages, message):
    with pytest.raises(UserError, match=message):
        open_task(names, languages)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="absent: no such folder"):
        Task.open(tmp_path / "absent")


def test_monolingual_text(open_task):
    task = open_task("mono.en.xz mono-legal.en train.en-fr.en train.en-fr.fr", ("fr", "en"))
    assert task.languages == ("fr", "en")
    assert task.monolingual("mono", "en").name == "mono.en.xz"
    assert task.monolingual("mono-legal", "en").name == "mono-legal.en"
    assert task.monolingual("train", "fr").name == "train.en-fr.fr"
    with pytest.raises(UserError, match=r"mono\.fr is missing"):
        task.monolingual("mono", "fr")


def test_two_files_for_one_corpus_are_refused(open_task):
    with pytest.raises(UserError, match="Keep only one"):
        open_task("mono.en mono.en.gz mono.fr").monolingual("mono", "en")


def test_parallel_text(open_task):
    task = open_task("train.en train.fr.gz valid.en test-news.en test-news.fr test.en test.fr")
    assert names_of(task.parallel("train", "fr", "en")) == ["train.fr.gz", "train.en"]
    assert task.test_sets("en", "fr") == ["test", "test-news"]
    assert not task.has_parallel("test-web", "en", "fr")
    with pytest.raises(UserError, match=r"no test-web\.en and test-web\.fr"):
        task.parallel("test-web", "en", "fr")
    with pytest.raises(UserError, match=r"Add valid\.fr"):
        task.has_parallel("valid", "en", "fr")


def test_more_than_two_languages(open_task):
    names = "train.en-kk.en train.en-kk.kk train.uk-en.en train.uk-en.uk test.en test.kk"
    task = open_task(names, ("en", "kk", "uk"))
    assert names_of(task.parallel("train", "en", "uk")) == ["train.uk-en.en", "train.uk-en.uk"]
    assert not task.has_parallel("train", "kk", "uk")
    assert task.test_sets("kk", "en") == ["test"]
    assert task.test_sets("en", "uk") == []


def test_dictionary_files(open_task):
    task = open_task(
        "mono.en mono.fr dictionary.fr-en.txt.gz dictionary.en-de.txt "
        "dictionary-free.en-fr.index dictionary-free.en-fr.dict.dz"
    )
    both = ["dictionary.fr-en.txt.gz", "dictionary-free.en-fr.dict.dz"]
    assert names_of(task.dictionary_files("en", "fr")) == both
    assert names_of(task.dictionary_files("en", "fr", ["dictionary-free"])) == both[1:]
    assert task.dictionary_files("fr", "de") == []
    with pytest.raises(UserError, match="no dictionary 'free'"):
        task.dictionary_files("en", "fr", ["free"])


def test_a_dictionary_needs_a_direction(open_task):
    with pytest.raises(UserError, match=r"like dictionary\.en-fr\.csv"):
        open_task("mono.en mono.fr dictionary.csv").dictionary_files("en", "fr")


def test_each_lexicon_prefers_the_files_of_its_own_direction(tmp_path):
    (tmp_path / "dictionary.en-fr.txt").write_text("cat chat\nkitty minou\n")
    (tmp_path / "dictionary.fr-en.txt").write_text("minou cat\nchat cat\n")
    forward, backward = Task.open(tmp_path).lexicons("en", "fr")
    assert forward.translations("cat") == ["chat", "minou"]
    assert backward.translations("minou") == ["cat", "kitty"]


def test_files_leaves_out_what_editors_and_systems_add(open_task):
    task = open_task("mono.en mono.fr notes.md mono.en~ .DS_Store ~$dictionary.en-fr.xlsx")
    assert names_of(task.files()) == ["mono.en", "mono.fr", "notes.md"]
