"""The reranker as a part of `train`."""

import dataclasses

import numpy as np
import pytest

import stranse_jax
from stranse_jax.config import choices
from stranse_jax.config.recipes import get_config
from stranse_jax.graph.graph import NO_TRIPLES

QUICK = {"dim": 16, "epochs": 4, "evidence": {"links": False, "paths": False}}


def written(graph, folder):
    """Test alone has one entity and one relation, which sort before all others and so move every id."""
    entities, relations = graph.entities.labels.to_pylist(), graph.relations.labels.to_pylist()
    for split, triples in graph.splits.items():
        rows = [f"{entities[h]}\t{relations[r]}\t{entities[t]}\n" for h, r, t in triples]
        (folder / f"{split}.tsv").write_text("".join(rows) + ("a\tavoids\te001\n" if split == "test" else ""))
    return folder


@pytest.fixture(scope="module")
def run(lawful, tmp_path_factory):
    data, workdir = written(lawful, tmp_path_factory.mktemp("data")), tmp_path_factory.mktemp("run")
    return stranse_jax.train(data, workdir=workdir, **QUICK), workdir


def test_the_default_recipe_is_reranked_and_gives_both_figures(run):
    model, _ = run
    test = model.training["metrics"]["test"]
    assert test["filtered"]["mrr"] > test["embedding_alone"]["filtered"]["mrr"] + 0.1
    assert test["by_relation"]["meets"]["filtered"]["mrr"] > 0.6


def test_a_saved_model_answers_as_it_did(run):
    model, workdir = run
    loaded, query = stranse_jax.load(workdir), {"head": "e007", "relation": "meets"}
    assert loaded.predict(**query) == model.predict(**query)
    assert loaded.evaluate("test") == model.training["metrics"]["test"]


def test_predict_and_score_agree(run):
    model, _ = run
    answers = model.predict(head="e007", relation="meets")
    scored = model.score([(x["head"], x["relation"], x["tail"]) for x in answers])
    np.testing.assert_array_equal(scored["score"], [x["score"] for x in answers])


@pytest.mark.parametrize(
    ("settings", "valid", "expected"),
    [({}, 200, True), ({}, 50, False), ({}, 0, False), ({"model": "stranse"}, 200, False)],
)
def test_when_the_reranker_is_tried(lawful, settings, valid, expected):
    splits = {"train": lawful.train, "valid": lawful.splits["valid"][:valid], "test": NO_TRIPLES}
    config = choices.resolve(get_config("default", settings), dataclasses.replace(lawful, splits=splits))
    assert config.rerank == expected
    assert config.evidence.paths == ("model" not in settings)  # A small graph keeps its evidence either way.
