import logging
import os
import types
from pathlib import Path

import hypothesis
import jax
import pytest

import stranse_jax
from stranse_jax.cli.main import main
from stranse_jax.parallel import platforms
from stranse_jax.training import learner

# Tests need several devices. With JAX_PLATFORMS=cuda,cpu, those that do not will run on a GPU.
jax.config.update("jax_platforms", os.environ.setdefault("JAX_PLATFORMS", "cpu"))
jax.config.update("jax_num_cpu_devices", 4)
hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
hypothesis.settings.load_profile("quick")

CITIES = Path(__file__).parent.parent / "examples" / "cities.csv"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Commands that run as processes leave nothing in the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRANSE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def cities():
    """The example graph's file."""
    return CITIES


@pytest.fixture(scope="session")
def workdir(tmp_path_factory):
    """A finished run on the example graph. Tests only read it."""
    folder = tmp_path_factory.mktemp("run")
    stranse_jax.train(CITIES, workdir=folder, dim=16, rate=0.05)
    return folder


@pytest.fixture(scope="session")
def model(workdir):
    return stranse_jax.load(workdir)


@pytest.fixture
def stranse(capfd):
    """Runs a command line in this process."""

    def stranse(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return types.SimpleNamespace(status=status, out=out, err=err)

    return stranse


@pytest.fixture
def as_accelerator(monkeypatch):
    """Updates, validation and ranking take the form that they have on a GPU or TPU."""
    monkeypatch.setattr(platforms, "is_cpu", lambda platform: False)
    monkeypatch.setattr(learner, "_compiled", learner._compiled.__wrapped__)


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, logger="stranse_jax")
    return caplog


@pytest.fixture
def public():
    """The folder of a public data set. The test is skipped without it."""

    def public(name):
        root = os.environ.get("STRANSE_DATA_DIR")
        if not root or not Path(root, name).is_dir():
            pytest.skip(f"$STRANSE_DATA_DIR has no {name}")
        return Path(root, name)

    return public
