"""The run folder: what it holds, resuming, and what is refused."""

import dataclasses
import json
import shutil

import filelock
import jax
import numpy as np
import pytest
import reference
from tensorboardX.proto.event_pb2 import Event

import stranse_jax
from stranse_jax import UserError
from stranse_jax.model.model import Model
from stranse_jax.run import checkpoints, run
from stranse_jax.run.without_test import WithoutTest

GRAPH = reference.random_graph()
PAPER = {"config": "stranse_wn18", "dim": 4, "warm_start": {"epochs": 3}, "rate": 0.05, "validate_every": 2}
BEST = {"model": "stranse", "dim": 4, "optimizer": "adam", "validate_every": 2}


def assert_same(one, other):
    jax.tree.map(np.testing.assert_array_equal, one.params, other.params)
    assert one.training == other.training


@pytest.fixture(scope="module")
def paper_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    return folder, stranse_jax.train(GRAPH, workdir=folder, epochs=4, **PAPER)


@pytest.fixture
def copy(paper_run, tmp_path):
    return shutil.copytree(paper_run[0], tmp_path / "copy")


def test_the_folder_holds_what_the_run_was(paper_run):
    folder, model = paper_run
    config, about, metrics, history = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("config", "run", "metrics", "history")
    )
    assert config["margin"] == 5
    assert all(config["batch"].values())
    assert about["versions"]["jax"] == jax.__version__
    assert (about["data"], about["devices"]) == (GRAPH.fingerprint(), "1 cpu device")
    assert metrics == {split: stranse_jax.load(folder).evaluate(split) for split in ("valid", "test")}
    assert metrics == model.training["metrics"]
    assert [record["stage"] for record in history] == 3 * ["warm_start"] + 4 * ["stranse"]
    assert stranse_jax.load_graph(folder / "split").fingerprint() == GRAPH.fingerprint()


def test_events_hold_the_losses(paper_run):
    data, found = next((paper_run[0] / "events").iterdir()).read_bytes(), []
    while data:  # A record is its length, a checksum, the event and a checksum.
        size = int.from_bytes(data[:8], "little")
        found += [value.tag for value in Event.FromString(data[12 : 12 + size]).summary.value]
        data = data[16 + size :]
    assert (found.count("warm_start/loss"), found.count("stranse/valid_mrr")) == (3, 2)


def test_a_model_of_a_few_epochs_meets_all_five_constraints(paper_run):
    model = stranse_jax.load(paper_run[0])
    params = reference.float64(model.params)
    assert json.loads((paper_run[0] / "history.json").read_text())[-1]["mapped_norm_before_finish"] > 1.001
    assert reference.largest_mapped_norm(params, GRAPH.train) == pytest.approx(
        model.training["largest_mapped_norm"]
    )
    assert model.training["largest_mapped_norm"] < 1.00001
    for vectors in params["entity"]["entity"], params["relation"]["translation"]:
        assert np.linalg.norm(vectors, axis=1).max() < 1.00001


def test_the_last_stage_starts_from_transe_and_identity():
    model = stranse_jax.train(GRAPH, epochs=0, **PAPER)
    transe = stranse_jax.train(GRAPH, epochs=0, model="transe", **PAPER)
    np.testing.assert_allclose(model.params["entity"]["entity"], transe.params["entity"]["entity"], atol=1e-6)
    np.testing.assert_array_equal(model.params["relation"]["head_matrix"], np.tile(np.eye(4), (3, 1, 1)))


def test_more_epochs_end_where_an_unbroken_run_does(tmp_path):
    for epochs in 3, 3, 6:
        resumed = stranse_jax.train(GRAPH, workdir=tmp_path, epochs=epochs, **BEST)
    assert_same(resumed, stranse_jax.train(GRAPH, epochs=6, **BEST))
    history = json.loads((tmp_path / "history.json").read_text())
    assert resumed.training["epoch"] == max(history, key=lambda record: record.get("valid_mrr", 0))["epoch"]
    blind = dataclasses.replace(resumed, graph=WithoutTest.of(resumed.graph).graph)
    assert blind.evaluate("valid")["filtered"]["mrr"] == history[resumed.training["epoch"] - 1]["valid_mrr"]


@pytest.mark.parametrize("epochs_done", [2, 3])
def test_an_interrupted_run_goes_on_from_its_checkpoint(paper_run, tmp_path, monkeypatch, log, epochs_done):
    def save_and_stop(self, position):
        save(self, position)
        if len(position.history) == epochs_done:
            raise KeyboardInterrupt

    save = checkpoints.Checkpoints.save
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.Checkpoints, "is_due", lambda self: True)
        patch.setattr(checkpoints.Checkpoints, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            stranse_jax.train(GRAPH, workdir=tmp_path, epochs=4, **PAPER)
    assert_same(stranse_jax.train(GRAPH, workdir=tmp_path, epochs=4, **PAPER), paper_run[1])
    assert f"resuming after epoch {epochs_done} of warm_start" in log.text


def test_a_run_resumes_on_more_devices_with_its_own_batch_sizes(copy, monkeypatch, log):
    before = json.loads((copy / "config.json").read_text())
    monkeypatch.setattr("stranse_jax.training.layout._LEAST_STEPS", 1)
    assert stranse_jax.train(GRAPH, workdir=copy, epochs=5, devices=3, **PAPER).training["epoch"] == 5
    assert json.loads((copy / "config.json").read_text()) == {**before, "epochs": 5}
    assert "on 3 cpu devices" in log.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"margin": 1}, r"config.margin=5.0, not 1.0"),
        ({"epochs": 3}, r"config.epochs=4, not 3"),
        ({"warm_start": {"epochs": 9}}, r"config.warm_start.epochs=3, not 9"),
        ({"batch": {"tile_size": 77}}, r"config.batch.tile_size=\d+, not 77"),
        (
            {"data": reference.graph_of(30, 3, GRAPH.train[1:], *list(GRAPH.splits.values())[1:])},
            "changes in train;",
        ),
    ],
)
def test_a_change_is_refused_by_name_and_nothing_is_lost(copy, change, message):
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    with pytest.raises(UserError, match=message):
        stranse_jax.train(**{"data": GRAPH, "workdir": copy, "epochs": 4, **PAPER, **change})
    assert all(path.read_bytes() == content for path, content in before.items())


def test_the_model_is_saved_before_it_is_ranked(copy, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Model, "evaluate", fail)
    with pytest.raises(MemoryError):
        stranse_jax.train(GRAPH, workdir=copy, epochs=5, **PAPER)
    assert stranse_jax.load(copy).training["epoch"] == 5
    assert not (copy / "metrics.json").exists()


def test_a_run_that_diverges_is_an_error_and_binds_no_later_one(tmp_path):
    with pytest.raises(UserError, match=r"diverged.*lower the rate"):
        stranse_jax.train(GRAPH, workdir=tmp_path, dim=4, optimizer="sgd", rate=1e30, constrained=False)
    assert not (tmp_path / "model").exists()
    assert stranse_jax.train(GRAPH, workdir=tmp_path, epochs=1, **BEST).training["epoch"] == 1


def test_a_folder_with_other_files_or_another_run_is_left_alone(tmp_path, copy):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UserError, match=r"would overwrite its config\.json"):
        stranse_jax.train(GRAPH, workdir=tmp_path)
    assert (tmp_path / "config.json").read_text() == "mine"
    with filelock.FileLock(copy / ".lock"), pytest.raises(UserError, match="in use by another run"):
        stranse_jax.train(GRAPH, workdir=copy, epochs=4, **PAPER)


def test_a_graph_in_which_everything_is_true_trains_to_the_end():
    full = reference.graph_of(2, 1, [(0, 0, 0), (0, 0, 1), (1, 0, 0), (1, 0, 1)])
    model = run.train(full, dim=4, epochs=2)
    assert model.training["metrics"] == {}
    assert model.predict("e0000", "r0000") == []


def test_training_on_everything_holds_nothing_out():
    model = stranse_jax.train(GRAPH, epochs=1, train_on_all=True, **BEST)
    assert len(model.graph.train) == len(GRAPH.known())
    with pytest.raises(UserError, match="no test triples"):
        model.evaluate()


def test_another_seed_gives_other_vectors(paper_run):
    other = stranse_jax.train(GRAPH, epochs=4, seed=1, **PAPER)
    assert not np.allclose(
        other.params["entity"]["entity"], paper_run[1].params["entity"]["entity"], atol=0.01
    )


def test_triples_that_the_starting_model_was_trained_on_are_not_held_out(cities, workdir, model, log):
    split_otherwise = stranse_jax.load_graph(cities, seed=1)
    later = stranse_jax.train(split_otherwise, start_from=workdir, dim=16, epochs=0).graph
    held_out = {tuple(row) for split in ("valid", "test") for row in later.splits[split].tolist()}
    assert held_out
    assert not held_out & set(map(tuple, model.graph.train.tolist()))
    assert len(later.known()) == len(model.graph.known())
    assert "move to train" in log.text
