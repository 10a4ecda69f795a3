"""A command replaces only its own earlier output, unchanged since."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import stranse_jax
from stranse_jax import UserError
from stranse_jax.cli import common

TINY = {"model": "transe", "dim": 4, "negatives": 2, "optimizer": "sgd", "epochs": 4, "validate_every": 1}
COMMANDS = {
    "predict": ["predict", "--head=Lyon", "--relation=speaks", "--out={}"],
    "neighbours": ["neighbours", "--entity=Lyon", "--out={}"],
    "evaluate": ["evaluate", "--ranks={}"],
    "word2vec": ["export", "--format=word2vec", "--out={}"],
    "npz": ["export", "--out={}"],
    "report": ["report", "--out={}"],
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def run(workdir, tmp_path):
    return shutil.copytree(workdir, tmp_path / "run")


@pytest.fixture(params=COMMANDS)
def write(request, stranse, run, monkeypatch):
    monkeypatch.setattr("stranse_jax.report.page._render", lambda *_: "<html>")

    def write(path, *more):
        return stranse(*(part.format(path) for part in COMMANDS[request.param]), f"--workdir={run}", *more)

    return write


def test_only_an_unchanged_output_is_replaced_without_overwrite(write, tmp_path):
    out, copy = tmp_path / "out.tsv", tmp_path / "copy.tsv"
    out.touch()
    assert [write(out).status, write(out).status] == [0, 0]
    assert not list(tmp_path.glob(".*"))
    shutil.copy(out, copy)
    out.write_bytes(edited := out.read_bytes() + b"my note\n")
    for path in out, copy:
        done = write(path)
        assert (done.status, done.out) == (1, "")
        assert "--overwrite" in done.err
    assert out.read_bytes() == edited
    assert [write(out, "--overwrite").status, write(out).status] == [0, 0]
    assert b"my note" not in out.read_bytes()


def test_a_runs_own_files_are_never_replaced(write, run, tmp_path):
    (tmp_path / "link").symlink_to(run / "metrics.json")
    (run / "history.json").unlink()
    before = contents(run)
    names = "metrics.json history.json model.json split/test.tsv model/model.json checkpoints/9/x ../link"
    for name in names.split():
        assert "is never replaced" in write(run / name, "--overwrite").err
    assert contents(run) == before
    assert write(run / "mine.tsv").status == 0


def test_an_input_is_never_replaced_and_the_refusal_comes_first(
    stranse, model, cities, tmp_path, monkeypatch
):
    data = shutil.copy(cities, tmp_path / "data.tsv")
    os.link(data, tmp_path / "hard.tsv")
    (tmp_path / "soft.tsv").symlink_to(data)
    model.save(tmp_path / "saved")
    before = contents(tmp_path)
    monkeypatch.setattr(common, "open_model", None)
    for name in "data.tsv", "hard.tsv", "soft.tsv", "saved/model.json":
        flags = [
            f"--workdir={tmp_path}/saved",
            f"--triples={data}",
            f"--out={tmp_path / name}",
            "--overwrite",
        ]
        assert "is an input of this command" in stranse("score", *flags).err
    assert "is a folder" in stranse("score", *flags[:2], f"--out={tmp_path}").err
    assert "cannot write" in stranse("score", *flags[:2], f"--out={data}/x").err
    assert contents(tmp_path) == before


def test_one_command_does_not_replace_the_output_of_another(stranse, workdir, tmp_path):
    flags = [f"--workdir={workdir}", f"--out={tmp_path}/out.tsv"]
    assert stranse("neighbours", "--entity=Lyon", *flags).status == 0
    assert stranse("predict", "--head=Lyon", "--relation=speaks", *flags).status == 1


def test_standard_output_is_added_to_even_where_it_is_a_file(tmp_path):
    program = """from pathlib import Path
from stranse_jax import files, overwriting
with overwriting.guarded(overwriting.Output(Path("/dev/stdout"), "score")):
    files.write_atomically(Path("/dev/stdout"), b"later")"""
    (tmp_path / "log").write_text("earlier ")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True, timeout=100)
    assert (tmp_path / "log").read_text() == "earlier later"
    assert subprocess.check_output([sys.executable, "-c", program], timeout=100) == b"later"


def test_a_saved_model_is_replaced_only_by_a_later_save(model, run, tmp_path):
    model.save(tmp_path / "saved")
    model.save(tmp_path / "saved")
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    with pytest.raises(UserError, match="overwrite=True"):
        model.save(moved)
    model.save(moved, overwrite=True)
    for folder in run, run / "model":
        with pytest.raises(UserError, match="belongs to the run"):
            model.save(folder, overwrite=True)


@pytest.mark.parametrize("command", [stranse_jax.train, stranse_jax.sweep])
@pytest.mark.parametrize("text", ["mine", "[]", '{"format": 1, "data": {}}'])
def test_another_programs_run_json_makes_no_run_folder(cities, tmp_path, command, text):
    (tmp_path / "run.json").write_text(text)
    (tmp_path / "split").mkdir()
    (tmp_path / "split" / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"would overwrite its run\.json"):
        command(cities, workdir=tmp_path)
    assert contents(tmp_path) == before


def test_training_into_a_saved_models_folder_takes_overwrite_and_then_the_new_model_answers(
    model, cities, tmp_path
):
    model.save(tmp_path)
    (tmp_path / "split").mkdir()
    (tmp_path / "split" / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match=r"model\.json.*--overwrite"):
        stranse_jax.train(cities, "plain", tmp_path, **TINY)
    with pytest.raises(UserError, match="is an input"):
        stranse_jax.train(cities, "plain", tmp_path, start_from=tmp_path, overwrite=True, **TINY)
    stranse_jax.train(cities, "plain", tmp_path, overwrite=True, **TINY)
    assert stranse_jax.load(tmp_path).description["name"] == "transe"
    assert (tmp_path / "split" / "notes.txt").read_text() == "mine"
    with pytest.raises(UserError, match="is part of the run"):
        stranse_jax.train(cities, "plain", tmp_path / "model", overwrite=True, **TINY)


def test_a_run_that_failed_early_does_not_own_a_model_beside_it(model, run, cities, tmp_path):
    model.save(tmp_path / "saved")
    shutil.copy(run / "run.json", tmp_path / "saved")
    with pytest.raises(UserError, match=r"would overwrite its model\.json"):
        stranse_jax.train(cities, workdir=tmp_path / "saved")


def test_a_run_that_failed_early_in_its_datas_folder_can_be_tried_again(run, tmp_path):
    data = shutil.copytree(run / "split", tmp_path / "data")
    with pytest.raises(UserError, match="diverged"):
        stranse_jax.train(data, "plain", data, **TINY, margin=1e38)
    assert stranse_jax.train(data, "plain", data, keep="last", **TINY).training["epoch"] == 4


def test_a_run_does_not_replace_the_split_that_it_reads(run, tmp_path):
    shutil.copytree(run / "split", tmp_path / "split")
    with pytest.raises(UserError, match="is an input"):
        stranse_jax.train(tmp_path / "split", workdir=tmp_path, overwrite=True)


def test_a_report_goes_with_its_model_unless_it_has_been_edited(cities, tmp_path, monkeypatch, log):
    monkeypatch.setattr("stranse_jax.report.page._render", lambda *_: "<html>")
    stranse_jax.train(cities, "plain", tmp_path, keep="last", **TINY)
    page = stranse_jax.write_report(tmp_path)
    stranse_jax.train(cities, workdir=tmp_path)
    assert page.exists()
    stranse_jax.train(cities, workdir=tmp_path, epochs=5)
    assert not page.exists()
    stranse_jax.write_report(tmp_path).write_text("edited")
    stranse_jax.train(cities, workdir=tmp_path, epochs=6)
    assert page.read_text() == "edited"
    assert "is older than the model" in log.text


def test_a_sweep_keeps_the_users_files_and_edits(cities, tmp_path):
    def sweep(trials, **more):
        return stranse_jax.sweep(
            cities, "plain", tmp_path, grid="rate=1e-9,0.05", trials=trials, **TINY, **more
        )

    mine = [tmp_path / name for name in ("report.html", "split/notes.txt", "model/card.md")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    sweep(1)
    for name in "best.py", "trials.tsv":
        text = (tmp_path / name).read_text()
        (tmp_path / name).write_text(text + "# mine\n")
        with pytest.raises(UserError, match=f"{name} exists.*--overwrite"):
            sweep(2)
        (tmp_path / name).write_text(text)
    (tmp_path / "best.py").write_text("mine")
    assert sweep(2, overwrite=True).config.rate == 0.05
    assert json.loads((tmp_path / "config.json").read_text())["rate"] == 0.05
    assert [path.read_text() for path in mine] == ["mine"] * 3
    stranse_jax.train(cities, workdir=tmp_path, epochs=5)
    with pytest.raises(UserError, match="has been trained further"):
        sweep(2, overwrite=True)
