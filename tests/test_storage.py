import dataclasses
import json
import shutil
from pathlib import Path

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
    halved(model).save(saved, overwrite=True)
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
        halved(model).save(saved, overwrite=True)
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


def test_a_model_of_format_1_opens_and_its_run_is_refused_untouched(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "format1", tmp_path / "run")
    model, figures = stranse_jax.load(run), json.loads((run / "metrics.json").read_text())["test"]
    assert model.evaluate()["filtered"] == pytest.approx(figures["filtered"])
    assert model.predict("Lyon", "speaks")[0]["relation_name"] == "has the language"
    assert model.score([("Lyon", "speaks", "French")])["probability"].null_count == 0
    config = json.loads((run / "config.json").read_text())
    before = {path: path.is_file() and path.read_bytes() for path in run.rglob("*")}
    with pytest.raises(UserError, match=r"cannot be resumed.*format 1"):
        stranse_jax.train(run / "split", workdir=run, **{**config, "epochs": 7})
    assert {path: path.is_file() and path.read_bytes() for path in run.rglob("*")} == before


def test_a_run_of_format_2_opens_and_goes_on(tmp_path):
    saved = Path(__file__).parent / "format2"
    run = shutil.copytree(saved, tmp_path / "run")
    model, figures = stranse_jax.load(run), json.loads((run / "metrics.json").read_text())["test"]
    assert model.description["reciprocal"]
    assert "paths" in model.description["evidence"]
    assert model.evaluate()["filtered"] == pytest.approx(figures["filtered"])
    config = json.loads((run / "config.json").read_text())
    stranse_jax.train(run / "split", workdir=run, **{**config, "epochs": 7})
    history = json.loads((run / "history.json").read_text())
    assert history[:-1] == json.loads((saved / "history.json").read_text())
    assert history[-1]["loss"] < history[0]["loss"]
