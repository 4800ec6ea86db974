import os
import subprocess
import sys

import hypothesis
import pytest

from bdnmt_jax.config_files import load_config
from bdnmt_jax.data.sample import write_sample
from bdnmt_jax.text.lines import read_lines
from bdnmt_jax.text.subwords import Tokenizer

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolated_caches(tmp_path_factory):
    """Tests and their subprocesses share one compilation cache, which is not the user's."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")
    os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    return folder


@pytest.fixture(scope="session")
def task(sample, tmp_path_factory):
    """The sample's first lines, without a test set."""
    folder = tmp_path_factory.mktemp("task")
    for path in sample.iterdir():
        keep = {"mono": 200, "train": 200, "valid": 8, "test": 0}.get(path.name.split(".")[0])
        if lines := path.read_bytes().splitlines(keepends=True)[:keep]:
            (folder / path.name).write_bytes(b"".join(lines))
    return folder


@pytest.fixture(scope="session")
def tokenizer(sample):
    corpora = [list(read_lines(sample / f"mono.{code}")) for code in ("en", "fr")]
    return Tokenizer.train(corpora, 600, "bpe")


@pytest.fixture(scope="session")
def trained(tmp_path_factory, sample):
    """A short run of the default recipe on the sample: its folder and its test scores."""
    from bdnmt_jax import train

    config = load_config("acp_at")
    config.data.dir = str(sample)
    config.model.update(width=64, encoder_layers=2, decoder_layers=1, precision="float32")
    config.batch.tokens = 768
    for stage, passes in zip(config.stages, (0.3, 4.0, 1.0), strict=True):
        stage.update(passes=passes, evaluations=min(stage.evaluations, 1))
    folder = tmp_path_factory.mktemp("trained") / "run"
    return folder, train(config, folder)


@pytest.fixture(scope="session")
def bdnmt():
    """Runs the command line in a new process."""

    def run(*arguments, stdin="", **options):
        command = [sys.executable, "-m", "bdnmt_jax.main", *map(str, arguments)]
        result = subprocess.run(command, input=stdin.encode(), capture_output=True, **options)
        return result.returncode, result.stdout.decode(), result.stderr.decode()

    return run
