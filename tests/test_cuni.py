"""The CUNI recipes, on the sample written in three scripts."""

import pytest

from bdnmt_jax import Translator, UserError, train
from bdnmt_jax.config import check
from bdnmt_jax.config_files import apply_overrides, load_config
from bdnmt_jax.data.store import open_store
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.text.lines import read_lines

LATIN = "abcdefghijklmnopqrstuvwxyz"
ALPHABETS = {
    "en": LATIN,
    "ka": "აბცდეფგჰიჯკლმნოპქრსტუვწხყზ",
    "uk": "абцдефгхійклмнопґрстувшжиз",
    "kk": "әбцдеңғһіжқлмнөпкрстұвүхыз",
}


def write(code, text):
    return text.lower().translate(str.maketrans(LATIN, ALPHABETS[code]))


def configured(name, *flags):
    config = load_config(f"cuni/{name}")
    apply_overrides(config, [f"--config.{flag}" for flag in flags])
    check(config)
    return config


@pytest.mark.parametrize("variant", ["paper", "small"])
def test_each_row_has_the_stages_of_the_paper(variant):
    rows = ["mt_bt_dn", "mlm bt_dn", "mlm mt_bt_dn", "mlm mt_bt_dn bt_dn"]
    for number, names in enumerate([*rows, rows[-1] + " domain"], 1):
        config = configured(f"row{number}:{variant}")
        assert [stage.name for stage in config.stages] == names.split()
        assert config.evaluation.beam == 6
    config = configured(f"row5:{variant}", "init_from=RUN", "data.domain=mono-medical")
    assert [stage.name for stage in config.stages] == ["mt_bt_dn", "bt_dn", "domain"]
    assert {objective.corpus for objective in config.stages[-1].objectives} == {"mono-medical"}
    assert len(configured(f"mlm:{variant}", "data.languages=a,b,c").stages[0].objectives) == 3
    with pytest.raises(UserError, match="paper or small"):
        load_config("cuni/row1:tiny")


def test_one_four_language_model_starts_a_bilingual_one(sample, tmp_path):
    task = tmp_path / "task"
    task.mkdir()
    planted = {}
    for place, code in enumerate(ALPHABETS):
        side = "fr" if place else "en"
        mono = list(read_lines(sample / f"mono.{side}"))
        planted[code] = [write(code, line) for line in read_lines(sample / f"valid.{side}")][:60]
        texts = {"mono": mono[: 120 // (place + 1)], "mono-legal": mono[-30:]}
        for name, lines in texts.items():
            lines = [write(code, line) for line in lines] + planted[code] * (name == "mono")
            (task / f"{name}.{code}").write_text("\n".join(lines), "utf-8")
    entries = (line.split("\t") for line in read_lines(sample / "dictionary.en-fr.txt"))
    dictionary = "\n".join(f"{word}\t{write('ka', other)}" for word, other in entries)
    (task / "dictionary.en-ka.txt").write_text(dictionary, "utf-8")

    flags = f"data.dir={task}", "batch.tokens=256", "batch.round_updates=4", "data.max_length=64"
    flags += "model.width=16", "model.encoder_layers=1", "model.decoder_layers=1"
    flags += "optimizer.name=adamw", "model.precision=float32"
    train(configured("mlm:small", *flags, "data.languages=en,uk,kk,ka"), tmp_path / "mlm")
    flags += "data.languages=en,ka", f"init_from={tmp_path / 'mlm'}", "mining.evidence=dictionary"
    config = configured("row5:small", *flags)
    for stage in config.stages:
        stage.update(passes=0.2, evaluations=0)
    train(config, tmp_path / "run")

    model = ModelFolder.open(tmp_path / "run")
    tokenizer = model.assets.tokenizer
    assert model.card.checkpoint.startswith("domain/")
    assert tokenizer.model == ModelFolder.open(tmp_path / "mlm").assets.tokenizer.model
    for lines in planted.values():
        assert tokenizer.decode(tokenizer.encode(lines)) == lines
    for order, codes in (("0-1", ("en", "ka")), ("1-0", ("ka", "en"))):
        store = open_store(tmp_path / "run" / "data" / f"mono.{order}.all.mined")
        mined = set(zip(*map(tokenizer.decode, store), strict=True))
        assert len(mined & set(zip(*map(planted.get, codes), strict=True))) >= 30
    assert len(Translator.load(tmp_path / "run").translate(planted["ka"][:2], "ka", beam=1)) == 2
