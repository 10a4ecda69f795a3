import dataclasses
import json
import shutil

import jax
import numpy as np
import pytest

import stranse_jax
from stranse_jax import UserError
from stranse_jax.model import storage


@pytest.fixture
def saved(workdir, tmp_path):
    return shutil.copytree(workdir / "model", tmp_path / "model")


def halved(model):
    return dataclasses.replace(model, params=jax.tree.map(lambda x: x / 2, model.params))


def test_a_model_comes_back_whole_and_replaces_only_its_own_files(model, saved):
    (saved / "notes.txt").write_text("mine")
    halved(model).save(saved)
    back = stranse_jax.load(saved)
    jax.tree.map(np.testing.assert_array_equal, back.params, halved(model).params)
    assert back.graph.fingerprint() == model.graph.fingerprint()
    assert (back.calibration, back.training) == (model.calibration, model.training)
    assert sorted(path.suffix for path in saved.iterdir()) == [".json", ".safetensors", ".txt"]


def test_a_save_that_is_cut_short_leaves_the_earlier_model(model, saved, monkeypatch):
    write = storage.write_atomically

    def full_disk(path, content):
        if path.name == storage.INDEX:
            raise OSError("No space left on device")
        write(path, content)

    monkeypatch.setattr(storage, "write_atomically", full_disk)
    with pytest.raises(OSError, match="No space"):
        halved(model).save(saved)
    jax.tree.map(np.testing.assert_array_equal, stranse_jax.load(saved).params, model.params)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.json", lambda data: data[:99]),
        ("*.json", lambda data: b"{}"),
        ("*.safetensors", lambda data: data[:-99]),
        ("*.safetensors", lambda data: data[:5000] + bytes(8) + data[5008:]),
    ],
)
def test_damage_is_an_error(saved, pattern, damage):
    [path] = saved.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match="damaged"):
        stranse_jax.load(saved)


def test_a_newer_format_or_no_model_is_an_error(saved, tmp_path):
    index = saved / "model.json"
    index.write_text(json.dumps({**json.loads(index.read_bytes()), "format": 99}))
    with pytest.raises(UserError, match=r"format 99.*newer"):
        stranse_jax.load(saved)
    with pytest.raises(UserError, match="no saved model"):
        stranse_jax.load(tmp_path / "nothing")
