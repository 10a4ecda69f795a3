"""The test file has no part in the saved model."""

import dataclasses

import jax
import numpy as np
import pytest
import reference

import stranse_jax
from stranse_jax.description import scorer_of
from stranse_jax.evidence import weights
from stranse_jax.graph.arrow import text_array
from stranse_jax.graph.relabel import with_labels
from stranse_jax.model.widening import widened
from stranse_jax.run.without_test import WithoutTest

EVERYTHING = {"reciprocal": True, "evidence": dict.fromkeys(weights.KINDS, True)}


def rows(graph, split):
    entities, relations = graph.entities.labels.to_pylist(), graph.relations.labels.to_pylist()
    return [(entities[h], relations[r], entities[t]) for h, r, t in graph.splits[split].tolist()]


@pytest.fixture(scope="module")
def pair(cities):
    """The same train and valid with two test files. The second has labels of its own, which sort first."""
    graph = stranse_jax.load_graph(cities)
    data = {split: rows(graph, split) for split in graph.splits}
    other = [(f"A new {i}", "a new link" if i % 2 else r, t) for i, (_, r, t) in enumerate(data["test"])]
    return data, {**data, "test": other}


def assert_same_on_train(one, other, data):
    for kind, tables in one.params.items():
        vocabulary = "entities" if kind == "entity" else "relations"
        ids = getattr(other.graph, vocabulary).ids(getattr(one.graph, vocabulary).labels)
        for name in tables.keys() - {weights.LINKS, weights.PATH_STEPS, *weights.NODES.values()}:
            found = np.asarray(other.params[kind][name])
            if kind != "shared":  # Inverse relations have their rows below those of the relations.
                found = found.reshape(-1, len(getattr(other.graph, vocabulary)), *found.shape[1:])[:, ids]
            np.testing.assert_array_equal(np.ravel(tables[name]), found.ravel())
    asked = data["valid"] + data["test"] + data["train"]
    scored = [model.score(asked).select(["score", "probability"]) for model in (one, other)]
    assert scored[0]["probability"].null_count == 0
    assert scored[0].equals(scored[1])


def test_another_test_file_gives_the_same_model(pair):
    settings = {**EVERYTHING, "epochs": 4, "validate_every": 1, "evidence.path_weight": 0.5}
    one, other = (stranse_jax.train(data, **settings) for data in pair)
    assert len(other.graph.entities) == len(one.graph.entities) + len(pair[1]["test"])
    assert all(np.any(one.params["relation"][name]) for name in (weights.LINKS, weights.PATH_VALUES))
    assert_same_on_train(one, other, pair[0])
    assert one.training["epoch"] == other.training["epoch"]

    # As rivals, a third as many entities again cost next to nothing.
    mrr = [model.training["metrics"]["valid"]["raw"]["mrr"] for model in (one, other)]
    assert mrr[1] == pytest.approx(mrr[0], abs=0.005)


def test_another_test_file_gives_the_same_sweep(pair):
    settings = {"model": "transe", "dim": 4, "negatives": 2, "optimizer": "sgd", "epochs": 4}
    one, other = (stranse_jax.sweep(data, "plain", grid="rate=0.02,0.05", **settings) for data in pair)
    assert [row["valid_mr"] for row in one.trials] == [row["valid_mr"] for row in other.trials]
    assert_same_on_train(one.model, other.model, pair[0])


def test_narrowing_undoes_widening():
    seen = WithoutTest.of(reference.graph_of(5, 3, [(0, 0, 2), (2, 2, 4)], test=[(1, 1, 3)]))
    assert (seen.entities.tolist(), seen.relations.tolist()) == ([0, 2, 4], [0, 2])
    assert seen.graph.train.tolist() == [[0, 0, 1], [1, 1, 2]]
    description = {"name": "stranse", "options": {"dim": 3}, "evidence": ["own", "links", "nodes"]}
    params = reference.any_params(scorer_of(description, seen.graph), seen.graph)
    wide = seen.widen(stranse_jax.Model(description, params, seen.graph))
    for kind, tables in jax.device_get(wide.params).items():
        for name, table in tables.items():
            np.testing.assert_array_equal(seen.narrow(kind, name, table), params[kind][name])
    with_inverses = seen.narrow("relation", "translation", np.arange(6))
    assert with_inverses.tolist() == [0, 2, 3, 5]
    np.testing.assert_array_equal(wide.params["relation"]["head_matrix"][1], np.eye(3))


def test_false_test_triples_and_their_labels_are_hidden():
    graph = reference.graph_of(4, 1, [(0, 0, 1)])
    false = {"valid": np.array([[0, 0, 3]], np.int32), "test": np.array([[0, 0, 2]], np.int32)}
    seen = WithoutTest.of(dataclasses.replace(graph, false=false)).graph
    assert {split: triples.tolist() for split, triples in seen.false.items()} == {"valid": [[0, 0, 2]]}
    assert seen.entities.labels.to_pylist() == ["e0000", "e0001", "e0003"]


def test_an_entity_that_only_test_has_still_takes_its_starting_vector(tmp_path):
    (tmp_path / "words.txt").write_text("a 0.5 0\nb 0 0.5\nc 0.25 0.25\n")
    data = {"train": [("a", "r", "c")], "test": [("a", "r", "b")]}
    model = stranse_jax.train(data, "plain", start_from=tmp_path / "words.txt", dim=2, epochs=0)
    assert model.entity_vectors().tolist() == [[0.5, 0], [0, 0.5], [0.25, 0.25]]


def test_a_model_is_carried_over_to_more_labels_and_back():
    graph = reference.graph_of(4, 2, [(0, 0, 2), (2, 1, 3), (1, 1, 0)])
    description = {"name": "stranse", "options": {"dim": 3}, "evidence": ["own", "links", "nodes"]}
    model = stranse_jax.Model(description, reference.any_params(scorer_of(description, graph), graph), graph)
    more = with_labels(graph, text_array(["z", "é", "e\u0301", "e0001", "a", "z"]), text_array(["a"]))
    assert (len(more.entities), len(more.relations)) == (7, 3)
    assert rows(more, "train") == rows(graph, "train")
    wide = widened(model, more)
    assert wide.score(rows(graph, "train")).equals(model.score(rows(graph, "train")))
    jax.tree.map(np.testing.assert_array_equal, widened(wide, graph).params, model.params)
