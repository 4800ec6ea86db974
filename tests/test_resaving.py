"""However an editor saves a corpus or a dictionary, it reads the same or is refused by name."""

import gzip
import lzma
import unicodedata
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.task import Task
from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import read_dictionary

words = st.text("abéñệЖ語한&'-", min_size=1, max_size=5)
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)
savings = st.fixed_dictionaries(
    {
        "ending": st.sampled_from(["\n", "\r\n", " \n", "\n\n"]),
        "final": st.booleans(),
        "form": st.sampled_from(["NFC", "NFD"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig"]),
        "compression": st.sampled_from(["", ".gz", ".xz"]),
    }
)
PACK = {"": bytes, ".gz": gzip.compress, ".xz": lambda content: lzma.compress(content, preset=0)}
# A format's ending, opening, entry and close.
FORMATS = [
    (".txt", "# Words", "{}\t{}", "# End"),
    (".txt", "# Ding", "{} {{n}} :: {}", "# End"),
    (".csv", "word;translation", "{};{}", ";"),
    (
        ".dix",
        "<dictionary><section>",
        "<e><p><l>{}</l><r>{}</r></p></e>",
        "</section></dictionary>",
    ),
    (
        ".tei",
        "<TEI>",
        '<entry><form><orth>{}</orth></form><cit type="trans"><quote>{}</quote></cit></entry>',
        "</TEI>",
    ),
]


def save(path, lines, ending, final, form, encoding, compression):
    text = unicodedata.normalize(form, ending.join(lines) + ending * final)
    path = path.with_name(path.name + compression)
    path.write_bytes(PACK[compression](text.encode(encoding)))
    return path


@given(
    pairs=st.lists(st.tuples(phrases, phrases), min_size=1, max_size=5),
    layout=st.sampled_from(FORMATS),
    space=st.sampled_from([" ", "  ", "\u00a0", "\u202f", "\u2028"]),
    saving=savings,
)
def test_a_dictionary_reads_the_same(tmp_path_factory, pairs, layout, space, saving):
    suffix, opening, entry, close = layout
    quote = escape if opening.startswith("<") else str
    entries = (entry.format(*(quote(side).replace(" ", space) for side in pair)) for pair in pairs)
    path = tmp_path_factory.mktemp("saved") / f"dictionary.en-fr{suffix}"
    assert read_dictionary(save(path, [opening, *entries, close], **saving)) == pairs


@given(
    lines=st.lists(phrases, min_size=1, max_size=5),
    space=st.sampled_from([" ", "  ", "\t", "\u00a0", "\u2028", "\x85", "\x0c"]),
    saving=savings,
)
def test_a_corpus_reads_the_same(tmp_path_factory, lines, space, saving):
    folder = tmp_path_factory.mktemp("saved")
    save(folder / "mono.en", [line.replace(" ", space) for line in lines], **saving)
    read = Corpus("mono", (0,)).read(Task(folder, ("en", "fr")))
    assert [line for (line,) in read if line] == lines


@settings(max_examples=30)
@given(
    before=st.integers(0, 5),
    encoding=st.sampled_from(["cp1252", "mac-roman", "utf-16", "utf-16-be", "utf-32"]),
    suffix=st.sampled_from([".txt", ".csv", ".tsv"]),
)
def test_another_encoding_is_refused_at_its_line(tmp_path_factory, before, encoding, suffix):
    path = tmp_path_factory.mktemp("saved") / f"dictionary.en-fr{suffix}"
    path.write_bytes(("cat\tchat\n" * before + "summer\tété\n").encode(encoding))
    line = 1 if encoding.startswith("utf") else before + 1
    with pytest.raises(UserError, match=f"en-fr{suffix}:{line}: not UTF-8"):
        read_dictionary(path)
