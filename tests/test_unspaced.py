"""Scripts without spaces: the segmenter alone, and whole runs on the sample in such a script."""

import random

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from bdnmt_jax import Lexicon, Translator, train
from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.noise import Noise
from bdnmt_jax.lexicon.segmentation import Segmentation
from bdnmt_jax.main import main
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.segmenter import GAP, Segmenter, plain_mark
from bdnmt_jax.text.words import LETTERS, UNSPACED, count_words, split_tokens

HAN = [chr(0x4E00 + index) for index in range(400)]
THAI = [before + letter + after for letter in "กขคงจชดตทนบปพมยรลวสห" for before, after in
        [("", "า"), ("เ", ""), ("", "ี่"), ("โ", "้"), ("", "ุ")]]  # fmt: skip


def respell(word, syllables=HAN):
    """A word of one to three syllables that stands for a French one."""
    rng = random.Random(word.lower())
    return "".join(rng.choices(syllables, k=min(max(len(word) // 2, 1), 3)))


def unspaced(french):
    marks = {".": "。", ",": "，", "?": "？", "!": "！"}
    return "".join(marks.get(t) or respell(t) for t in regex.findall(r"\w+|[.,?!]", french))


@pytest.fixture(scope="module")
def task(sample, tmp_path_factory):
    """The sample, with its French respelt in Han characters under a code that says nothing."""
    folder = tmp_path_factory.mktemp("unspaced")
    for name, count in {"mono": 800, "valid": 20, "test": 50}.items():
        english, french = (list(read_lines(sample / f"{name}.{c}"))[:count] for c in ("en", "fr"))
        (folder / f"{name}.en").write_text("\n".join(english), "utf-8")
        (folder / f"{name}.xx").write_text("\n".join(map(unspaced, french)), "utf-8")
    pairs = (line.split("\t") for line in read_lines(sample / "dictionary.en-fr.txt"))
    entries = (f"{english}\t{unspaced(french)}" for english, french in pairs)
    (folder / "dictionary.en-xx.txt").write_text("\n".join(entries), "utf-8")
    return folder


@pytest.fixture(scope="module")
def run(task, tmp_path_factory):
    config = load_config("acp_at")
    config.data.dir = str(task)
    config.model.update(width=64, encoder_layers=1, decoder_layers=1, precision="float32")
    config.batch.tokens = 768
    config.stages = config.stages[1:2]
    config.stages[0].passes = 7.0
    folder = tmp_path_factory.mktemp("unspaced_run")
    return train(config, folder), Translator.load(folder)


@pytest.mark.parametrize("syllables", [HAN, THAI], ids=["Han", "Thai"])
def test_words_are_found_whether_listed_or_not(syllables):
    rng = random.Random(0)
    words = ["".join(rng.choices(syllables, k=rng.choice([2, 2, 3]))) for _ in range(100)]
    sentences = [rng.choices(words, k=8) for _ in range(300)]
    segmenter = Segmenter.fit(["".join(sentence) for sentence in sentences], words[:70])
    right = [segmenter.split("".join(sentence)).split() == sentence for sentence in sentences]
    assert np.mean(right) > 0.9


@pytest.mark.parametrize(
    ("line", "split"),
    [
        ("我们今天在家里看书，读了3本。", "我们 今天 在 家里 看书 ， 读 了 3 本 。"),
        ("用 Writer 打开我们的文件。", "用 Writer 打开 我们 的 文件 。"),
        ("コンピューターを使います。", "コンピューター を 使い ます 。"),
        ("วันนี้ฝนตกหนัก ฉันอยู่ 2 วัน", f"วันนี้ ฝน ตก หนัก {GAP} ฉัน อยู่ 2 วัน"),
        ("ຂ້ອຍຮັກພາສາລາວ", "ຂ້ອຍ ຮັກ ພາສາ ລາວ"),
        ("ខ្ញុំស្រឡាញ់ភាសាខ្មែរ។ ខ្ញុំ", "ខ្ញុំ ស្រឡាញ់ ភាសា ខ្មែរ ។ ខ្ញុំ"),
        ("မြန်မာစကားပြောတယ်။", "မြန်မာ စကား ပြော တယ် ။"),
    ],
)  # fmt: skip
def test_each_script_is_split_and_restored(line, split):
    segmenter = Segmenter.fit([line], [word for word in split.split() if len(word) > 1])
    assert segmenter.split(line) == split
    assert segmenter.join(split) == line


@given(st.text(st.sampled_from([*"我们书กเ้าក្。។,(a1 \u00a0\u200b\ufe00"])))
def test_only_spaces_change_and_one_pass_settles_them(line):
    segmenter = Segmenter.fit(["我们我们我们看 a 书。"], ["我们", "เก้า"])
    joined = segmenter.join(segmenter.split(line))
    assert joined.replace(" ", "") == regex.sub(r"[\s\u200b]", "", line)
    assert segmenter.join(segmenter.split(joined)) == joined


@pytest.mark.parametrize(
    "line",
    ["The city of 北京 is large.", "我们 今天 在 家里 看书 。", "오늘은 집에서 책을 읽는다.", ""],
)
def test_text_with_spaces_is_left_alone(line):
    lexicons = Lexicon.from_pairs([("北京", "北京")]), Lexicon({})
    segmentation = Segmentation.fit(lexicons, ([line], [line]))
    assert not segmentation
    assert segmentation.around(list)([f" {line}  中 文"]) == [f" {line}  中 文"]


def test_only_the_unspaced_side_loses_its_spaces():
    chinese, thai = (Segmenter.fit([line]) for line in ("我们今天在家里看书。", "วันนี้ฝนตกหนัก"))
    assert Segmentation(Segmenter(), chinese).join(["下 雨 。", "好 。"]) == "下雨。好。"
    assert Segmentation(Segmenter(), thai).join(["ฝน ตก", "ดี"]) == "ฝนตก ดี"
    assert Segmentation(thai, Segmenter()).join([f"See ฝ น {GAP} now.", "Go."]) == "See ฝน now. Go."


def test_words_are_counted_without_a_dictionary():
    assert [count_words(line) for line in ("L'eau, 2 fois.", "我们今天看书 in Leeds", "")] == [
        4,
        5,
        0,
    ]
    assert split_tokens("เก้าอี้ 2个。") == ["เก้า", "อี้", "2", "个", "。"]
    assert [plain_mark(mark) for mark in "。、，（「។.我"] == [*'.,,(".', None, None]


def test_the_gloss_command_reads_and_writes_raw_text(task, tmp_path):
    files = f"--input={task / 'test.en'}", f"--output={tmp_path / 'out'}"
    assert main(["gloss", str(task), "--to=xx", *files]) == 0
    pairs = list(zip(read_lines(tmp_path / "out"), read_lines(task / "test.xx"), strict=True))
    assert sum(output == reference for output, reference in pairs) >= 5
    assert not [output for output, _ in pairs if regex.search(r"\p{Han} \p{Han}| 。|\.", output)]


def test_a_run_translates_both_ways(run):
    comparisons, _ = run
    for comparison in comparisons:
        chrf = {system: scores.chrf for system, scores in comparison.scores.items()}
        assert min(chrf["model"], chrf["gloss"]) > max(chrf["word by word"], 40)
        assert not comparison.rates.warnings()


def test_a_paragraph_comes_out_spaced_as_its_language_is(run, task):
    _, translator = run
    for code, space in ("en", ""), ("xx", " "):
        sentences = list(read_lines(task / f"test.{code}"))[:3]
        paragraph = (" " if code == "en" else "").join(sentences)
        *alone, together = translator.translate([*sentences, paragraph])
        assert together == space.join(alone)
        if code == "en":
            assert " " not in together
        else:
            assert regex.fullmatch(r"[A-Z][a-z]*( \w+[,.?!]?)+", together)


def test_names_and_glossary_terms_come_through(run):
    _, translator = run
    line = unspaced("Le chat dort dans le ") + "{}。"
    glossary = Lexicon.from_pairs([("鑫淼", "Eden")])
    named, termed = translator.translate(
        [line.format("Qwzx"), line.format("鑫淼")], glossary=glossary
    )
    assert " Qwzx" in named
    assert " Eden" in termed
    glossary = Lexicon.from_pairs([("the garden", "鑫淼")])
    (output,) = translator.translate(["The cat sleeps in the garden."], glossary=glossary)
    assert "鑫淼" in output
    assert " " not in output


def test_words_are_anchored_and_shuffled_whole(run, task):
    assets = run[1].assets
    lines = [assets.segmenter(1).split(line) for line in read_lines(task / "test.xx")]
    ids = assets.tokenizer.encode(lines)
    words = LETTERS.findall(" ".join(assets.tokenizer.decode(assets.anchors(1).anchor(ids))))
    assert np.mean([not UNSPACED.search(word) for word in words]) > 0.4
    noisy = Noise(shuffle=3).apply(ids, assets.tokenizer, np.random.default_rng(0))
    shuffled = assets.tokenizer.decode(noisy)
    assert shuffled != lines
    assert [sorted(line.split()) for line in shuffled] == [sorted(line.split()) for line in lines]
