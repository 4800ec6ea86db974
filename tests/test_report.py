import dataclasses
import json
import random

import lxml.html
import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from bdnmt_jax.evaluation.collapse import CollapseRates
from bdnmt_jax.evaluation.report import render, tables
from bdnmt_jax.evaluation.report.runs import read_runs
from bdnmt_jax.evaluation.scores import score
from bdnmt_jax.main import main
from bdnmt_jax.run_folder import write_record
from bdnmt_jax.text.segmenter import Segmenter

MARKUP = '</style></title><script>x()</script><img src=x> "&amp;" {{ 7 }}'
REFERENCES = [f"le chat {i} dort sur le lit de la maison" for i in range(40)]


def spoiled(seed, share):
    rng = random.Random(seed)
    return [" ".join(w for w in line.split() if rng.random() > share) for line in REFERENCES]


def write_run(folder, output, references=REFERENCES, word="chat", stage="at"):
    """A finished run's records, without the training."""
    lexicon = folder / "model" / "assets" / "lexicon.en"
    lexicon.mkdir(parents=True)
    anchors = {"cat": {word: 0.9, "félin": 0.1}, "ice cream": {"glace": 1}, "taxi": {"taxi": 1}}
    (lexicon / "anchors.json").write_text(json.dumps(anchors))
    settings = {"data.languages": ["en", "fr"], "evaluation.chrf_beta": 2, "data.dir": word}
    write_record(folder / "config.json", {"settings": settings})
    outputs = {"model": output, "gloss": spoiled(0, 0.3)}
    sources = [f"Cat, taxi and ice cream {word}"] * len(references)
    test = {
        **{"name": stage, "source": "en", "target": "fr", "lines": len(output), "anchored": True},
        "scores": {k: dataclasses.asdict(score(v, references, "fr")) for k, v in outputs.items()},
        "rates": dataclasses.asdict(CollapseRates(0.5, 0, 0, 0)),
        "texts": {"source": sources, "reference": references, **outputs},
    }
    write_record(folder / "scores.json", {"tests": [test]})
    records = [
        {"stage": "acp", "step": 1, "seconds": 30, "train/loss": 4.0},
        {"stage": stage, "step": 2, "seconds": 60, "train/loss": float("nan")},
        {"stage": stage, "step": 3, "seconds": 120, "train/loss": 2.0},
        {"stage": stage, "step": 3, "seconds": 120}
        | {"valid/en-fr/chrf": 30.0, "valid/en-fr/chrf_gloss": 30.0},
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return folder


def page(*folders):
    return lxml.html.fromstring(render(folders))


def test_significance_is_sacrebleus(tmp_path):
    outputs = [spoiled(1, 0.25), spoiled(2, 0.25), spoiled(1, 0.25)]
    runs = [write_run(tmp_path / name, lines) for name, lines in zip("abc", outputs, strict=True)]
    (table,) = tables.score_tables(read_runs(runs))
    assert [system.name for system in table.systems] == ["a", "b", "c", "gloss"]
    systems = [("a", outputs[0]), ("b", outputs[1])]
    _, expected = PairedTest(systems, {"b": BLEU(), "c": CHRF()}, [REFERENCES], "bs")()
    for cell, name in zip(table.systems[1].cells, ("BLEU", "chrF2"), strict=True):
        result = expected[name][1]
        assert cell == tables.Cell(result.score, result.ci, result.p_value)
    assert [cell.p for cell in table.systems[2].cells] == [1, 1]  # The same translations as a's.


def test_runs_on_different_text_are_not_paired(tmp_path):
    first = write_run(tmp_path / "a" / "run", REFERENCES)
    second = write_run(tmp_path / "b" / "run", REFERENCES, references=REFERENCES[::-1])
    found = tables.score_tables(read_runs([first, second, first]))
    assert [table.systems[0].name for table in found] == [str(first), str(second)]


def test_anchors_and_baselines_are_drawn(tmp_path):
    html = page(write_run(tmp_path / "run", REFERENCES))
    source = html.find_class("source")[0]
    assert source.xpath("ruby/*/text()") == ["Cat", "Chat", "ice cream", "glace"]
    assert "".join(source.xpath("text()|ruby/mark/text()")) == "Cat, taxi and ice cream chat"
    chrf, loss = html.iter("svg")
    level = chrf.find_class("baseline")[0].find("polyline").get("points").split()[0].split(",")[1]
    assert chrf.find(".//circle").get("cy") == level  # The model has the baseline's score.
    assert len(loss.find_class("stage")) == len(loss.findall(".//polyline")) == 2
    assert "copy their source" in html.find_class("warning")[0].text


def test_anchors_are_marked_in_a_script_without_spaces(tmp_path):
    (run,) = read_runs([write_run(tmp_path / "run", REFERENCES)])
    run.assets.save_segmenter(0, Segmenter({"我们": 1.0, "音乐": 1.0}))
    anchors = json.dumps({"音乐": {"musique": 1}})
    (run.assets.folder / "lexicon.en" / "anchors.json").write_text(anchors)
    run.tests[0]["texts"]["source"] = ["我们爱音乐"] * len(REFERENCES)
    (table,) = tables.score_tables([run])
    assert table.samples[0].source == [("我们 爱 ", ""), ("音乐", "musique"), ("", "")]


def test_users_text_stays_text(tmp_path):
    lines = [MARKUP] * len(REFERENCES)
    runs = [write_run(tmp_path / f'<img src="{n}">', lines, lines, MARKUP, MARKUP) for n in "ab"]
    for html in (page(runs[0]), page(*runs)):
        assert not html.xpath("//script|//img|//link|//*[@src or @href]")
        assert MARKUP in html.xpath("//dd/text()") and MARKUP in html.xpath("//rt/text()")


def test_a_run_in_progress(tmp_path):
    run = write_run(tmp_path / "run", REFERENCES)
    (run / "scores.json").unlink()
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"stage": "a')
    assert len(page(run).findall(".//svg")) == 2
    (run / "metrics.jsonl").unlink()
    assert "not finished" in page(run).text_content()


def test_a_large_test_set_is_scored_whole_and_tested_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TESTED_LINES", 10)
    html = page(write_run(tmp_path / "run", output := spoiled(1, 0.3)))
    assert "from 10 evenly spaced lines" in html.text_content()
    assert html.xpath("//td/b/text()")[0] == f"{score(output, REFERENCES, 'fr').bleu:.1f}"


@pytest.mark.parametrize(("count", "cause"), [(1, "is not a run"), (9, "up to 8 runs")])
def test_mistakes_leave_an_earlier_report_alone(tmp_path, capsys, count, cause):
    (output := tmp_path / "report.html").write_text("earlier")
    assert main(["report", *(str(tmp_path / str(n)) for n in range(count)), f"--output={output}"])
    assert cause in capsys.readouterr().err and output.read_text() == "earlier"


def test_a_trained_run(trained, capsys):
    folder, comparisons = trained
    assert main(["report", str(folder)]) == 0
    html = lxml.html.fromstring(capsys.readouterr().out)
    for comparison, table in zip(comparisons, html.find_class("scores"), strict=True):
        scores = [f"{x:.1f}" for each in comparison.scores.values() for x in (each.bleu, each.chrf)]
        assert table.xpath(".//td/b/text()") == scores
    assert html.xpath("//ruby") and html.find_class("baseline")
