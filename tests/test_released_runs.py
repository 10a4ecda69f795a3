"""Runs that the release of format 2 saved, with the answers that it gave. Never write them again."""

import json
import shutil
from pathlib import Path

import pytest

import stranse_jax

SAVED = Path(__file__).parent / "format2_runs"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


def assert_answers_as_released(model, name, tolerance):
    expected = EXPECTED[name]
    triples = [(row["head"], row["relation"], row["tail"]) for row in expected["score"]]
    scored = model.score(triples)
    for column in "score", "probability":
        wanted = [row[column] for row in expected["score"]]
        assert scored[column].to_pylist() == pytest.approx(wanted, abs=tolerance)
    for side, query in ("tail", {"head": "Lyon"}), ("head", {"tail": "French"}):
        found = model.predict(relation="speaks", top=5, **query)
        assert [row[side] for row in found] == [row[side] for row in expected[f"{side}s"]]
        wanted = [row["score"] for row in expected[f"{side}s"]]
        assert [row["score"] for row in found] == pytest.approx(wanted, abs=tolerance)


@pytest.mark.parametrize("name", ["default", "reciprocal"])
def test_a_released_model_gives_its_scores_and_figures(name):
    model = stranse_jax.load(SAVED / name)
    assert_answers_as_released(model, name, 1e-5)
    assert model.evaluate("test")["filtered"] == pytest.approx(EXPECTED[name]["test"])


def test_a_released_run_that_stopped_halfway_ends_where_it_would_have(tmp_path, cities, log):
    run = shutil.copytree(SAVED / "halfway", tmp_path / "run")
    model = stranse_jax.train(cities, workdir=run)
    assert "resuming after epoch 6" in log.text
    assert model.training["metrics"]["test"]["filtered"] == pytest.approx(
        EXPECTED["halfway"]["test"], abs=0.02
    )
    assert (run / "split" / "test.tsv").read_bytes() == (SAVED / "halfway/split/test.tsv").read_bytes()


def test_a_released_run_whose_test_file_has_labels_of_its_own_resumes(tmp_path, log):
    run = shutil.copytree(SAVED / "halfway_unseen", tmp_path / "run")
    model = stranse_jax.train(SAVED / "halfway_unseen" / "split", workdir=run)
    assert "resuming after epoch 6" in log.text
    mrr = model.training["metrics"]["test"]["filtered"]["mrr"]
    assert mrr == pytest.approx(EXPECTED["halfway_unseen"]["test"]["mrr"], abs=0.05)


@pytest.mark.parametrize(("name", "epochs"), [("default", 12), ("reciprocal", 6)])
def test_a_released_run_takes_more_epochs(tmp_path, cities, name, epochs):
    run = shutil.copytree(SAVED / name, tmp_path / "run")
    before = json.loads((run / "history.json").read_text())
    stranse_jax.train(cities, workdir=run, epochs=epochs + 1)
    assert json.loads((run / "history.json").read_text())[:-1] == before
