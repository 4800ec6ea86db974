"""`bdnmt clean`."""

import gzip

import pytest

from bdnmt_jax.main import main
from bdnmt_jax.text.cleaning import Cleaner, Sieve

FIRST, SECOND = "The weather was fine all through the week.", "Dr. Smith went home early."
FRENCH = "Le gouvernement a présenté hier son nouveau budget."


def test_the_command_splits_filters_and_counts(tmp_path, caplog):
    lines = [f"{FIRST}  {SECOND}", "", FRENCH, FIRST, "Home", "12 + 34", "word " * 101]
    raw = "\r\n".join(lines).encode() + b"\nA stray \xe9 byte is here.\nThe bell\x07 rang\ttwice."
    (tmp_path / "raw.gz").write_bytes(gzip.compress(raw))
    output = tmp_path / "clean"
    assert main(["clean", str(tmp_path / "raw.gz"), "--language=en-GB", f"--output={output}"]) == 0
    assert output.read_text() == f"{FIRST}\n{SECOND}\nThe bell rang twice.\n"
    assert "Kept 3 of 9 sentences" in caplog.text
    for reason in ("in another language", "repeated", "too short", "too long", "without letters"):
        assert f"1 {reason}" in caplog.text


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("tpi", "Mi laik go long maket long moningtaim."),
        ("hi-Latn", "Mujhe kal subah bazaar jaana hai."),
    ],
)
def test_what_the_identifier_does_not_know_is_kept(language, sentence, caplog):
    assert list(Cleaner(language, 2, 100).clean([sentence, sentence])) == [sentence]
    assert f"does not know {language}" in caplog.text


def test_a_script_without_spaces_has_many_words():
    sieve = Sieve(2, 100)
    assert sieve.keeps("我今天早上去了市场。") and not sieve.keeps("市场" * 200)
