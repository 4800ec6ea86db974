"""Reading lines: what ends one, what is normalised and what is refused."""

import gzip
import io
import lzma

import pytest

from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import MAX_LINE_BYTES, read_lines, read_pairs, stream_lines


def lines_of(content):
    return list(stream_lines(io.BytesIO(content), "input"))


@pytest.mark.parametrize("character", "\r\u2028\u2029\x85\x0b\x0c\x1c")
def test_only_a_line_feed_ends_a_line(character):
    assert lines_of(f"a{character}b\nc\n".encode()) == [f"a{character}b", "c"]


@pytest.mark.parametrize(
    "text", ["été\n\nb\n", "\ufeffété\r\n\r\nb\r\n", "e\u0301te\u0301\n\nb", "été\n\n\ufeffb\n"]
)
def test_ways_of_saving_give_the_same_lines(text):
    assert lines_of(text.encode()) == ["été", "", "b"]


def test_spelling_is_kept():
    text = "x² ŉ می\u200cروم 10\u00a0km"
    assert lines_of(text.encode()) == [text]


def test_an_empty_file_has_no_lines():
    assert lines_of(b"") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("a\nété\n".encode("latin-1"), "input:2: not UTF-8", id="latin-1"),
        pytest.param("a\n".encode("utf-16"), "input:1: not UTF-8", id="utf-16"),
        pytest.param("a\n".encode("utf-16-le"), "input:1: not UTF-8", id="utf-16-unmarked"),
        pytest.param(b"a\rb\r", "input:1: .* carriage return", id="carriage-returns"),
        pytest.param(b"a\n" + b"b" * (MAX_LINE_BYTES + 1), "input:2: .* bytes long", id="long"),
    ],
)
def test_a_refusal_names_the_line(content, message):
    with pytest.raises(UserError, match=message):
        lines_of(content)


@pytest.mark.parametrize(("suffix", "compress"), [(".gz", gzip.compress), (".xz", lzma.compress)])
def test_compressed_files(tmp_path, suffix, compress):
    path = tmp_path / f"mono.en{suffix}"
    path.write_bytes(compress(b"a\nb\n"))
    assert list(read_lines(path)) == ["a", "b"]
    for damaged in (path.read_bytes()[:-8], b"not compressed at all\n"):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match="cannot be read"):
            list(read_lines(path))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.en: cannot be read"):
        list(read_lines(tmp_path / "absent.en"))


def test_blank_lines_do_not_shift_pairs(tmp_path):
    (tmp_path / "a").write_text("1\n\n3\n")
    (tmp_path / "b").write_text("\n2\n3")
    assert list(read_pairs(tmp_path / "a", tmp_path / "b")) == [("1", ""), ("", "2"), ("3", "3")]


def test_unequal_files_are_refused_with_both_counts(tmp_path):
    (tmp_path / "a").write_text("1\n2\n3\n")
    (tmp_path / "b").write_text("1\n2\n")
    with pytest.raises(UserError, match=r"a has 3 lines but .*b has 2"):
        read_pairs(tmp_path / "a", tmp_path / "b")
