"""Scores against the sacreBLEU command, and the choice of its tokenizer."""

import json
import subprocess
import sys

import pytest

from bdnmt_jax.evaluation.scores import score

REFERENCES = ["Le chat dort sur la table.", "L'homme, fatigué, lit un livre.", "Il pleut encore."]


def test_scores_equal_the_sacrebleu_command(tmp_path):
    hypotheses = ["Le chat dort sur une table.", "l'homme fatigué lit un livre. " * 40, ""]
    (tmp_path / "reference").write_text("\n".join(REFERENCES) + "\n", encoding="utf-8")
    options = ["-m", "bleu", "chrf", "--chrf-beta", "3", "--width", "6", "--format", "json"]
    output = subprocess.check_output(
        [sys.executable, "-m", "sacrebleu", tmp_path / "reference", *options],
        input=("\n".join(hypotheses) + "\n").encode(),
    )
    bleu, chrf = json.loads(output)
    scores = score(hypotheses, REFERENCES, "fr", chrf_beta=3)
    assert scores.bleu == pytest.approx(bleu["score"], abs=1e-5)
    assert scores.chrf == pytest.approx(chrf["score"], abs=1e-5)
    assert scores.bleu_signature == f"BLEU|{bleu['signature']}"
    assert scores.chrf_signature == f"chrF3|{chrf['signature']}"


@pytest.mark.parametrize(
    ("tokenizer", "languages"),
    [
        ("zh", "zh zh-CN zh_TW zho_Hans cmn yue"),
        ("char", "ja jpn_Jpan th tha km lo my bo"),
        ("13a", "en pt-BR eng_Latn ko vi zh-Latn target"),
    ],
)
def test_the_tokenizer_suits_the_script(tokenizer, languages):
    for language in languages.split():
        assert f"|tok:{tokenizer}|" in score(["a"], ["a"], language).bleu_signature


def test_unspaced_text_gets_partial_credit():
    assert 30 < score(["我今天在家里看书"], ["我今天在家里看报"], "zh").bleu < 100


def test_every_line_counts():
    assert score([REFERENCES[0], "a b c d e f g", "a b c d"], REFERENCES, "fr").bleu < 60


def test_empty_translations_score_zero():
    scores = score(["", "", ""], REFERENCES, "fr")
    assert (scores.bleu, scores.chrf) == (0, 0)


def test_unequal_counts_raise():
    with pytest.raises(ValueError, match="1 translations against 3"):
        score(REFERENCES[:1], REFERENCES, "fr")
