"""Dictionary files: each is read as its author meant it, or refused with the line at fault."""

import csv
import datetime
import gzip
import io
import lzma
import string
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdnmt_jax.errors import UserError
from bdnmt_jax.lexicon.formats import READERS, files, read_dictionary

PAIRS = [("cat", "chat"), ("cat", "minou"), ("ice cream", "crème glacée")]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

APERTIUM = """<?xml version="1.0" encoding="UTF-8"?>
<dictionary>
  <pardefs><pardef n="plural"><e><p><l>s</l><r>x</r></p></e></pardef></pardefs>
  <section id="main">
    <e r="RL"><p><l>cat<s n="n"/></l><r>minou<s n="n"/></r></p></e>
    <e><p><l>cat<s n="n"/></l><r>chat<s n="n"/><s n="m"/></r></p></e>
    <e i="yes"><p><l>cat</l><r>chien</r></p></e>
    <e><re>[0-9]+</re><p><l>th</l><r>e</r></p></e>
    <e r="LR"><p><l>look<g><b/>for</g></l><r>chercher</r></p><par n="plural"/></e>
    <e><i>New<b/>York<s n="np"/></i></e>
  </section>
</dictionary>"""

TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>
  <entry><form><orth>cat</orth><pron>kat</pron></form>
    <sense><cit type="trans"><quote>chat</quote><gramGrp><gen>m</gen></gramGrp></cit>
      <cit type="example"><quote>my cat</quote><cit type="trans"><quote>mon chat</quote></cit></cit>
      <sense><cit type="trans"><quote>minou</quote></cit></sense></sense></entry>
  <entry><form><orth>ice
      cream</orth></form>
    <sense><cit type="trans"><quote>cre\u0300me glacée</quote></cit></sense></entry>
</body></text></TEI>"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def write_and_read(suffix, content, stem="dictionary.en-fr"):
        path = folder / f"{stem}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dictionary(path)

    return write_and_read


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def write_dictd(folder, articles):
    digits = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
    body, index = b"", []
    for key, article in articles.items():
        numbers = (len(body), len(article.encode()))
        index.append("\t".join([key, *(digits[n // 64] + digits[n % 64] for n in numbers)]))
        body += article.encode()
    (folder / "words.index").write_text("\n".join(sorted(index, reverse=True)))
    (folder / "words.dict.dz").write_bytes(gzip.compress(body))


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".txt", "cat\tchat\ncat\tminou\nice cream\tcrème glacée\n"),
        (".txt", "\ufeffcat chat\r\n\r\n# Pets\r\ncat\tminou\tfam.\r\nice\rcream\tcrème glacée"),
        (".txt", 'English\tFrench\ncat\t"chat, minou"\n"ice\ncream"\tcre\u0300me\u00a0glacée\n'),
        (".txt", "# a :: b\ncat {n} (pet :-)) :: chat {m}, [fam.] minou\ncatty {adj} ::\n"
         "ice cream {n} (a (cold) dessert) :: crème glacée /kʁɛm/\n"),
        (".tsv", "cat\tchat, minou\n\u200bice cream \tcrème  glacée\ndog\t\n"),
        (".csv", 'cat,"chat, minou"\nice cream, crème glacée\n'),
        (".csv", 'cat,"chat\nminou",,\n,,,\nice cream,crème glacée,,\n'),
        (".csv", "sep=;\ncat;chat (m), minou (fam., enfants)\nice cream;crème glacée\n"),
        (".csv", "My words,,\n,,\n1,cat,chat / minou\n2,ice cream,crème glacée\n"),
        (".csv", "cat,chat,noun\ncat,minou,noun\nice cream,crème glacée,noun\n"),
        (".csv", "Author,Me,\nWord,Class,Translation\ncat,n,chat;minou\nice cream,n,crème glacée"),
        (".csv", "Français;Anglais\nchat;cat\nminou;cat\nFrançais;Anglais\ncrème glacée;ice cream"),
        (".csv", "French,Meaning\nchat,cat\nminou,cat\ncrème glacée,ice cream\n"),
        (".csv", "en,French 1,French 2,French example\ncat,chat,minou,x\nice cream,crème glacée"),
        (".tei", TEI),
    ],
)  # fmt: skip
def test_every_way_of_writing_gives_the_same_pairs(read, suffix, text):
    assert read(suffix, text) == PAIRS
    assert read(f"{suffix}.gz", gzip.compress(text.encode())) == PAIRS
    assert read(f"{suffix.upper()}.xz", lzma.compress(text.encode(), preset=0)) == PAIRS


@pytest.mark.parametrize(
    ("suffix", "text", "line", "cause"),
    [
        (".txt", "cat chat\nice cream glace\n", 2, "Put a TAB"),
        (".txt", "cat\tchat\n\nice cream glace\n", 3, "Put a TAB"),
        (".txt", "cat,chat\n", 1, "named .csv"),
        (".txt", "cat, chat\ndog, chien\n", 1, "punctuation"),
        (".txt", "cat\tchat\rdog\tchien\r", 1, "carriage return"),
        (".txt", "a :: b\nc :: d\ne f\n", 3, "no `::`"),
        (".txt", "cat | cats :: chat\n", 1, "each form"),
        (".csv", "cat\ndog\n", 1, "one column"),
        (".tsv", "chat\n" * 20 + "café, noir\n", 1, "one column"),
        (".csv", "cat,chat;minou\n", 1, "could separate"),
        (".csv", "cat,chat\nsun,soleil\ndog;chien\n", 3, "2 columns"),
        (".csv", "word,translation\ncat,chat,minou\n", 2, "2 columns"),
        (".csv", 'cat,chat\ndog,"chien\nsun,soleil\n', 2, "quotation mark"),
        (".csv", 'cat,"chat\nminou"\n,matou\n', 3, "translates no word"),
        (".csv", "cat,n,chat\ndog,n,chien\n", 1, "Add a header"),
        (".csv", "cat,chat\n#NAME?,-ment\n", 2, "formula"),
        (".dix", "<dictionary>\n<section>\n</dictionary>", 3, "not valid XML"),
        (".tei", '<?xml version="1.0" encoding="unknown"?><TEI/>', 1, "UTF-8"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(read, suffix, text, line, cause):
    with pytest.raises(UserError, match=f"en-fr{suffix}:{line}: .*{cause}"):
        read(suffix, text)


@pytest.mark.parametrize("row", ["{word},{label}", "{label},{word}", "7,{word},{label}"])
def test_a_column_of_labels_is_not_taken_for_translations(read, row):
    labels = ["noun", "verb"] * 13
    pairs = zip(string.ascii_lowercase, labels, strict=True)
    text = "\n".join(row.format(word=3 * letter, label=label) for letter, label in pairs)
    with pytest.raises(UserError, match=":1: one column only repeats noun, verb"):
        read(".csv", text)
    assert len(read(".csv", row.format(word="word", label="translation") + "\n" + text)) == 26


def test_word_lists_are_taken_literally(read):
    text = "#fff #fff\nday, jour,\nParis Paris\n10\u00a0000 10,000\n"
    assert read(".txt", text) == [
        ("#fff", "#fff"), ("day,", "jour,"), ("Paris", "Paris"), ("10 000", "10,000"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "pair",
    [
        ("English", "anglais"),
        ("word", "mot"),
        ("source", "source"),
        ("yes, please", "oui, merci"),
        ("Come here then.", "Alors, viens."),
        ("one and a half", "1,5"),
        ("kph", "km/h"),
    ],
)
def test_entries_that_resemble_headers_or_lists_are_kept(read, pair):
    assert read(".tsv", "\t".join(pair)) == [pair]


def test_the_file_name_gives_the_direction_of_a_header(read):
    text = "Portuguese,Notes,English\ngato,m,cat\n"
    assert read(".csv", text, stem="dictionary.en-pt-BR") == [("cat", "gato")]
    assert read(".csv", text, stem="dictionary.eng_Latn-por_Latn") == [("cat", "gato")]
    assert read(".csv", text, stem="glossary") == [("gato", "cat")]


def test_ding_pairs_related_forms(read):
    assert read(".txt", "Auto {n}; Wagen {m} [fam.] | Autos {pl} :: car | cars\n") == [
        ("Auto", "car"), ("Wagen", "car"), ("Autos", "cars"),
    ]  # fmt: skip


def test_apertium(read):
    assert read(".dix", APERTIUM) == [
        ("cat", "chat"), ("look for", "chercher"), ("New York", "New York"), ("cat", "minou"),
    ]  # fmt: skip


def test_xml_entities_are_refused(read):
    with pytest.raises(UserError, match="entities"):
        read(".tei", '<!DOCTYPE TEI [<!ENTITY a "b">]><TEI>&a;</TEI>')


def test_dictd(tmp_path):
    articles = {
        "00databaseinfo": "About\nthis dictionary\n",
        "cat": 'cat /kat/ //[kæt]// <n>\n1. chat <m>\n      "my cat"\n2. [fam.] minou 3.\na pet\n',
        "ice cream": "ice cream /ais kri:m/\ncrème glacée\na cold dessert\n see: {ice}\n",
        "icy": "icy /aisi/\n see: {ice}\n",
    }
    write_dictd(tmp_path, articles)
    index, body = tmp_path / "words.index", tmp_path / "words.dict.dz"
    assert read_dictionary(index) == read_dictionary(body) == PAIRS
    body.write_bytes(gzip.compress(gzip.decompress(body.read_bytes()).replace(b"\n", b"\r\n")))
    with pytest.raises(UserError, match=r"words\.index:1: .* does not point"):
        read_dictionary(index)
    index.unlink()
    with pytest.raises(UserError, match=r"Put words\.index beside it"):
        read_dictionary(body)


@pytest.mark.parametrize(
    "body",
    [
        "\nchat, minou\n",
        "  chat; minou\n",
        "\n Plural of {kitten}: chat, minou. See also: {dog}\n",
        "(noun (common))\n (zoology)\n{feline}\nchat, minou\n",
        "1. (noun)\nchat\n2. minou\n3. (noun)\n\n         Note: obscure\n",
        "I.  <N> 1.  chat\n 2. cat nap  sieste\n 3.  top dog (:top)\n - chef\nII.  <N>  minou\n",
        "chat, minou\n16. century: a definition\n",
        " 1.  a. chat\n 2. cats  félins\n 3.  minou\n",
    ],
)
def test_each_dictd_layout_gives_the_same_pairs(tmp_path, body):
    write_dictd(tmp_path, {"cat": f"cat /kat/\n{body}", "ice": "ice cream\n1. crème~glacée\n"})
    assert read_dictionary(tmp_path / "words.index") == PAIRS


def test_a_full_stop_ends_a_dictd_entry_only_where_that_is_the_style(tmp_path):
    cat = "cat\n1. (zool.) chat\n2. minou. cat nap sieste\n3. somme.\n"
    write_dictd(tmp_path, {"cat": cat, "ice": "ice cream\n1. crème glacée.\n"})
    assert read_dictionary(tmp_path / "words.index") == PAIRS
    write_dictd(tmp_path, {"cat": "cat\nchat\n", "mister": "Mr\nM.\n"})
    assert read_dictionary(tmp_path / "words.index") == [("cat", "chat"), ("Mr", "M.")]


def test_a_dictd_layout_that_is_not_understood_is_refused(tmp_path):
    write_dictd(tmp_path, {"a": "cat\nchat\n", "b": "dog: chien\n", "c": "sun: soleil\n"})
    with pytest.raises(UserError, match="most articles have no translation"):
        read_dictionary(tmp_path / "words.index")


def test_cedict(read):
    text = "#! version=1\n貓 猫 [mao1] /cat (pet)/CL:隻|只[zhi1]/\n看 看 [kan4] /to see; to read/\n"
    assert read(".u8", text) == [("猫", "cat"), ("貓", "cat"), ("看", "see"), ("看", "read")]
    with pytest.raises(UserError, match=":4: not a CC-CEDICT entry"):
        read(".txt", f"{text}狗 dog\n")


def test_workbooks(read):
    header = ["No.", "French", "English", "Added"]
    rows = [[7, french, english, datetime.date(2020, 1, 2)] for english, french in PAIRS]
    content = workbook(
        About=[["Version", 2]], Pets=[["Pets"], [], header, *rows[:2]], Food=[header, rows[2]]
    )
    assert read(".xlsx", content) == PAIRS
    assert read(".xlsx", workbook(Words=[*PAIRS, ("ten", 10)], Empty=[])) == [*PAIRS, ("ten", "10")]


def test_doubtful_workbooks_are_refused(read):
    with pytest.raises(UserError, match="which of the sheets A, B"):
        read(".xlsx", workbook(A=PAIRS, B=PAIRS))
    with pytest.raises(UserError, match=r"\[Words\]:2: .* truth value"):
        read(".xlsx", workbook(Words=[("cat", "chat"), (True, "vrai")]))
    with pytest.raises(UserError, match="not a readable workbook"):
        read(".xlsx", "cat,chat\n")


def test_an_unknown_format_lists_the_known_ones(read):
    with pytest.raises(UserError, match=r"one of \.txt, .*\.csv"):
        read(".pdf", "cat chat\n")


def test_a_file_without_entries_is_refused(read):
    with pytest.raises(UserError, match="no entries"):
        read(".csv", "word,translation\n")


def test_the_size_limit_applies_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    text = b"cat chat\n" * 2000
    large = {".txt": text, ".txt.gz": gzip.compress(text), ".xlsx": workbook(Words=PAIRS * 50)}
    for suffix, content in large.items():
        with pytest.raises(UserError, match="at most 10,000 bytes"):
            read(suffix, content)


words = st.text("abéñЖ語'\"-", min_size=1, max_size=5)
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)


@seeded
@given(
    pairs=st.lists(st.tuples(phrases, phrases), min_size=1, max_size=6),
    layout=st.sampled_from([(".csv", ","), (".csv", ";"), (".tsv", "\t"), (".txt", "\t")]),
    columns=st.none() | st.permutations(range(3)),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    form=st.sampled_from(["NFC", "NFD"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_saved_spreadsheet_reads_back(
    read, pairs, layout, columns, quoting, ending, form, encoding
):
    rows = pairs
    if columns:
        rows = [("English", "French", "Notes"), *((*pair, "a, b; c") for pair in pairs)]
        rows = [["Title", "", ""], *([row[column] for column in columns] for row in rows)]
    suffix, delimiter = layout
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(rows)
    assert read(suffix, unicodedata.normalize(form, text.getvalue()).encode(encoding)) == pairs


pieces = ["cat", "e\u0301", "word", "French", "::", "# ", "\ufeff", "\u200b", *' \t\n\r,;|"(){}/1']


@settings(seeded, max_examples=400)
@given(
    suffix=st.sampled_from(list(READERS)) | st.sampled_from([".txt", ".csv"]),
    content=st.binary(max_size=20) | st.lists(st.sampled_from(pieces), min_size=5).map("".join),
)
def test_any_content_gives_tidy_pairs_or_a_message(read, suffix, content):
    try:
        pairs = read(suffix, content)
    except UserError as error:
        assert "dictionary.en-fr" in str(error)
    else:
        for side in (side for pair in pairs for side in pair):
            assert side
            assert side == unicodedata.normalize("NFC", " ".join(side.split()))
