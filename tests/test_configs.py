"""Every packaged config trains, and reads only the text that its paper gave it."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from small_runs import records, small
from tiny_pretrained import write_xlm_r

from bdnmt_jax import UserError, train
from bdnmt_jax.config import check, flatten
from bdnmt_jax.config_files import load_config
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.text.lines import read_lines

ROOT = Path(__file__).parents[1]
TRAIN, MONO = {"train.en", "train.fr"}, {"mono.en", "mono.fr"}
ONE_WAY, ANCHORED = [False], [True]
# What each config trains on, and whether each of its directions reads anchored text.
CONFIGS = {
    "acp_at": (MONO, 2 * ANCHORED),
    "acp_at_published": (MONO, ANCHORED),
    "acp_biview_at": (MONO, 2 * ANCHORED),
    "low_resource": (TRAIN | MONO, 2 * ANCHORED),
    "low_resource:no_dictionary": (TRAIN | MONO, 2 * ONE_WAY),
    "mt": (TRAIN, ONE_WAY),
    "unsupervised": (MONO, 2 * ONE_WAY),
    "thesis/mt:small": (TRAIN, ONE_WAY),
    "thesis/mlm_mt:small": (TRAIN, ONE_WAY),
    "thesis/tlm_mt:small": (TRAIN, ONE_WAY),
    "thesis/mono_mlm_mt:small": (TRAIN | MONO, ONE_WAY),
    "thesis/sep:small": (TRAIN | {"mono.en"}, ONE_WAY),
    "thesis/cat:small": (TRAIN | {"mono.en"}, ONE_WAY),
    "thesis/source_only:small": (TRAIN | {"mono.en"}, ONE_WAY),
    "thesis/topline:small": (TRAIN | MONO, ONE_WAY),
    "thesis/acp_at:small": (MONO, ANCHORED),
    "thesis/acp_at_mt_clean:small": (TRAIN | MONO, ONE_WAY),
    "thesis/acp_at_mt_anchored:small": (TRAIN | MONO, ANCHORED),
    "thesis/pretrained_mt:small": (TRAIN, ONE_WAY),
    "thesis/pretrained_two_stage:small": (TRAIN | {"mono.en"}, ONE_WAY),
}
THESIS = [name.removesuffix(":small") for name in CONFIGS if name.startswith("thesis/")]


def test_no_config_is_left_out():
    paths = (path.relative_to(ROOT / "configs") for path in (ROOT / "configs").rglob("[!_]*.py"))
    names = {path.with_suffix("").as_posix() for path in paths}
    tested_elsewhere = {name for name in names if name.startswith(("cuni/", "pod"))}
    assert names - tested_elsewhere == {name.partition(":")[0] for name in CONFIGS}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_trains_and_reads_only_its_own_text(name, task, tmp_path, caplog):
    caplog.set_level(logging.INFO, "bdnmt_jax")
    read, anchored = CONFIGS[name]
    folder, run = shutil.copytree(task, tmp_path / "task"), tmp_path / "run"
    unused = sorted((TRAIN | MONO) - read)
    for file in unused:
        (folder / file).write_bytes(b"\xff Reading this would fail.")
    config = small(folder, name)
    if config.pretrained:
        config.pretrained = str(tmp_path / "encoder")
        config.model.update(width=0, heads=0)
        write_xlm_r(tmp_path / "encoder", [list(read_lines(task / file)) for file in sorted(TRAIN)])

    assert train(config, run) == []
    files = json.loads((run / "data/inputs.json").read_text())["files"]
    assert set(files) == read | {"dictionary.en-fr.txt"}
    assert (f"Left unused: {', '.join(unused)}" in caplog.text) == bool(unused)
    assert "quality is unmeasured" in caplog.text
    losses = {r["stage"]: r["train/loss"] for r in records(run) if "train/loss" in r}
    assert list(losses) == [stage.name for stage in config.stages]
    assert np.isfinite(list(losses.values())).all()
    assert [d.source.anchored for d in ModelFolder.open(run).card.directions] == anchored


@pytest.mark.parametrize("name", THESIS)
def test_the_variants_of_an_experiment_have_the_same_objectives(name):
    configs = [load_config(f"{name}:{variant}") for variant in ("small", "base", "large")]
    for config in configs:
        check(config)
    small, base, large = (
        {k: v for k, v in flatten(config).items() if "objectives" in k and "weight" not in k}
        for config in configs
    )
    assert small == base == large


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("thesis/sep:tiny", "Choose base, large or small"),
        ("mt:small", "has no variants"),
        ("sep", "thesis/sep"),
    ],
)
def test_an_unknown_config_or_variant_is_refused(name, message):
    with pytest.raises(UserError, match=message):
        load_config(name)


def test_the_manual_adds_an_objective_from_a_config(task, tmp_path):
    manual = (ROOT / "docs/recipes.md").read_text("utf-8")
    (tmp_path / "mine.py").write_text(manual.split("```python")[1].split("```")[0])
    train(small(task, str(tmp_path / "mine.py")), tmp_path / "run")
    settings = json.loads((tmp_path / "run/config.json").read_text())["settings"]
    assert settings["stages[0].objectives[1]"] == "ShortPairs"
    assert records(tmp_path / "run")[0]["train/loss"] > 0
