"""A resumed run keeps its own settings, split, labels and names."""

import itertools
import json
import shutil
import unicodedata
from pathlib import Path

import pyarrow as pa
import pytest
import reference

import stranse_jax
from stranse_jax import UserError
from stranse_jax.configs import plain
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.vocabulary import Vocabulary

TINY = {"model": "transe", "dim": 4, "negatives": 2, "optimizer": "sgd", "epochs": 4, "validate_every": 1}
RELEASED = Path(__file__).parent / "format2_runs"


@pytest.fixture(scope="module")
def finished(cities, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    names = [("Lyon", "The city of Lyon"), ("speaks", "has the language")]
    stranse_jax.train(cities, "plain", folder, names=names, seed=2, split_seed=5, test_share=0.2, **TINY)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def changed_recipe(monkeypatch):
    def change():
        config = plain.get_config()
        config.update(margin=7.0, epochs=99)
        monkeypatch.setattr(plain, "get_config", lambda: config.copy_and_resolve_references())

    return change


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def test_the_split_follows_its_own_settings_and_inspect_shows_it(finished, cities, stranse):
    graph = stranse_jax.load(finished).graph
    assert graph.fingerprint() == stranse_jax.load_graph(cities, seed=5, test_share=0.2).fingerprint()
    shown = stranse(
        "inspect", f"--data={cities}", "--config.split_seed=5", "--config.test_share=0.2", "--json"
    )
    assert json.loads(shown.out) == json.loads(json.dumps(stranse_jax.inspect_graph(graph)))


def test_saved_settings_win_over_a_recipe_but_not_over_the_users(
    run, cities, changed_recipe, tmp_path, stranse
):
    before = config_of(run)
    changed_recipe()
    assert stranse("train", "--config=plain", f"--data={cities}", f"--workdir={run}").status == 0
    assert config_of(run) == before
    (tmp_path / "mine.py").write_text("def get_config():\n    return {'dim': 4, 'seed': 0}\n")
    for recipe, settings, cause in [
        ("plain", {"margin": 7}, "config.margin=2.0, not 7.0"),
        ("plain", {"split_seed": 0}, "config.split_seed=5, not 0"),
        (tmp_path / "mine.py", {}, r"with config.seed=2, not 0\. "),
        ("paper:complex", {}, r"with config.model=transe, not complex\. "),
    ]:
        with pytest.raises(UserError, match=cause):
            stranse_jax.train(cities, recipe, run, **settings)


def test_a_sweep_goes_on_with_its_own_settings(cities, tmp_path, changed_recipe):
    stranse_jax.sweep(cities, "plain", tmp_path, grid="rate=1e-9,0.05", trials=1, **TINY)
    changed_recipe()
    found = stranse_jax.sweep(cities, "plain", tmp_path, grid="rate=1e-9,0.05", **TINY)
    assert (found.config.rate, found.config.margin) == (0.05, 2)


@pytest.mark.parametrize("lost", ["model", "run_names.json"])
def test_names_stay_without_being_given_again(run, cities, lost):
    (run / lost).rename(run.parent / lost)
    answer = stranse_jax.train(cities, workdir=run, epochs=5).predict("Lyon", "speaks")[0]
    assert (answer["head_name"], answer["relation_name"]) == ("The city of Lyon", "has the language")


def test_a_truncated_split_is_written_again(run, cities, log):
    whole = (run / "split" / "train.tsv").read_bytes()
    (run / "split" / "train.tsv").write_bytes(whole[: whole.index(b"\n", 500) + 1])
    with pytest.raises(UserError, match="split is damaged or changed since its run wrote it"):
        stranse_jax.train(run / "split")
    stranse_jax.train(cities, workdir=run)
    assert (run / "split" / "train.tsv").read_bytes() == whole
    assert log.text.count("is damaged or changed") == 1


def test_a_released_run_refuses_other_facts_another_split_and_a_split_that_is_cut(cities, tmp_path):
    run = shutil.copytree(RELEASED / "halfway", tmp_path / "run")
    shorter, swapped = tmp_path / "shorter.csv", tmp_path / "swapped"
    shorter.write_text("".join(cities.read_text().splitlines(keepends=True)[:-1]))
    swapped.mkdir()
    for old, new in ("train", "train"), ("valid", "test"), ("test", "valid"):
        shutil.copy(run / "split" / f"{old}.tsv", swapped / f"{new}.tsv")
    for data, cause in (shorter, "changes in .*train"), (swapped, "changes in valid, test;"):
        with pytest.raises(UserError, match=cause):
            stranse_jax.train(data, workdir=run)
    test = run / "split" / "test.tsv"
    test.write_text("".join(test.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(UserError, match="split/ is missing or damaged"):
        stranse_jax.train(cities, workdir=run)


def test_a_released_sweep_goes_on_with_its_own_split(cities, tmp_path):
    folder = shutil.copytree(RELEASED / "sweep", tmp_path / "sweep")
    found = stranse_jax.sweep(cities, "plain", folder, grid="rate=0.02,0.05", seed=3, **TINY)
    assert [(row["rate"], row["state"]) for row in found.trials] == [
        (0.02, "complete"),
        (0.05, "cut"),
        (0.05, "complete"),
    ]
    assert (folder / "split/test.tsv").read_bytes() == (RELEASED / "sweep/split/test.tsv").read_bytes()
    assert found.model.graph.fingerprint() == stranse_jax.load(RELEASED / "sweep").graph.fingerprint()
    best = max(found.trials[::2], key=lambda row: row["valid_mrr"])
    assert found.config.rate == config_of(folder)["rate"] == best["rate"]


@pytest.mark.parametrize("has_model", [True, False])
def test_a_run_with_both_spellings_of_a_label_keeps_both(tmp_path, has_model):
    labels = sorted(["a", *(unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))])
    ids = reference.graph_of(3, 1, [(0, 0, 1), (2, 0, 0)], test=[(0, 0, 0)])
    graph = Graph(Vocabulary("entity", pa.array(labels)), ids.relations, ids.splits)
    stranse_jax.train(graph, "plain", tmp_path, **TINY)
    if not has_model:
        shutil.rmtree(tmp_path / "model")
    data = {"train": [("a", "r0000", labels[1]), (labels[2], "r0000", "a")], "test": [("a", "r0000", "a")]}
    assert stranse_jax.train(data, workdir=tmp_path, epochs=5).graph.entities.labels.to_pylist() == labels


def test_a_released_checkpoint_loses_only_the_rows_of_labels_that_only_test_has(tmp_path, log):
    """The run is reciprocal, has Adam's state and all learnt evidence, and its test has two new relations."""
    released = stranse_jax.load(RELEASED / "unseen_relations")
    run = shutil.copytree(RELEASED / "unseen_relations", tmp_path / "run")
    model = stranse_jax.train(run / "split", workdir=run)
    for label, relation, side in itertools.product("aceg", "pr", ("head", "tail")):
        query = {side: label, "relation": relation, "include_known": True, "candidates": list("aceg")}
        assert model.predict(**query) == released.predict(**query)
    stranse_jax.train(run / "split", workdir=run, epochs=4)
    assert log.text.count("resuming after epoch 3") == 2
    assert len(json.loads((run / "history.json").read_text())) == 4
