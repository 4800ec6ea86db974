"""From files to a plan: what is dropped, what is refused, and what is sized from the data."""

import logging
import shutil

import pytest
from small_runs import small

from bdnmt_jax import UserError, train
from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.corpus import Corpus
from bdnmt_jax.data.preparation import prepare
from bdnmt_jax.data.task import Task
from bdnmt_jax.decoding.model_folder import ModelFolder
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.subwords import Tokenizer
from bdnmt_jax.training.defaults import make_plan
from bdnmt_jax.training.inputs import check_inputs


def test_blanks_on_one_side_drop_whole_pairs_and_are_counted(tmp_path, caplog):
    caplog.set_level(logging.INFO, "bdnmt_jax")
    for code, blanks in ("en", {2, 5}), ("fr", {5, 6, 9}):
        lines = (" " if number in blanks else f"{code} {number}" for number in range(10))
        (tmp_path / f"train.{code}").write_text("\n".join(lines) + "\n")
    config, corpus = small(tmp_path), Corpus("train", (0, 1))
    config.lexicon.slots = "none"
    prepared = prepare(config, Task.open(tmp_path), [corpus], tmp_path / "data")
    sides = map(prepared.assets.tokenizer.decode, prepared.stores[corpus])
    assert list(zip(*sides, strict=True)) == [(f"en {n}", f"fr {n}") for n in (0, 1, 3, 4, 7, 8)]
    assert "left out 4 blank lines of 10" in caplog.text


def test_an_ambiguous_dictionary_line_stops_the_run_before_training(task, tmp_path):
    folder = shutil.copytree(task, tmp_path / "task")
    (folder / "dictionary-more.en-fr.txt").write_text("cat chat\nice cream glace\n")
    with pytest.raises(UserError, match=r"dictionary-more\.en-fr\.txt:2: "):
        train(small(folder, "acp_at"), tmp_path / "run")
    assert not (tmp_path / "run/checkpoints").exists()


def test_the_default_config_sizes_itself_to_200_lines(task, tmp_path, caplog):
    caplog.set_level(logging.INFO, "bdnmt_jax")
    config, opened = load_config("acp_at"), Task.open(task)
    config.model.precision = "float32"
    prepared = prepare(config, opened, check_inputs(config, opened).corpora, tmp_path / "data")
    plan = make_plan(config, prepared, None)
    assert f"The tokenizer has {plan.architecture.vocabulary_size:,} pieces" in caplog.text

    # One budget gives the one shape that every objective's batches have.
    for tokens in 16 * plan.length, 8 * plan.length:
        config.batch.tokens = tokens
        assert make_plan(config, prepared, None).rows * plan.length == tokens


def test_another_tokenizer_of_the_same_size_is_refused(trained, sample, tmp_path):
    assets = ModelFolder.open(shutil.copytree(trained[0] / "model", tmp_path / "model")).assets
    backwards = [line[::-1] for line in read_lines(sample / "mono.fr")]
    assets.save_tokenizer(Tokenizer.train([backwards], assets.tokenizer.size, "bpe"))
    with pytest.raises(UserError, match="a tokenizer that the weights were not trained with"):
        ModelFolder.open(tmp_path / "model")
