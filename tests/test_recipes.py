"""What the recipes leave open, and what a run chooses for it."""

import json
import re

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax import UserError
from stranse_jax.config import choices, recipes, stages
from stranse_jax.scorers.models import MODELS

GRAPH = reference.random_graph()


def resolved(recipe="default", graph=GRAPH, **settings):
    return choices.resolve(stranse_jax.get_config(recipe, settings), graph)


def names():
    arguments = {"paper": MODELS, "tables": MODELS, "complex_n3": ["fb15k", "fb15k-237", "wn18rr"]}
    plain = [name for name in recipes.recipes() if name not in arguments]
    return plain + [f"{name}:{x}" for name, each in arguments.items() for x in each]


@pytest.mark.parametrize("name", names())
def test_every_recipe_settles_into_stages_and_stays_settled(name):
    config = resolved(name)
    assert [setting for setting, value in recipes.flatten(config).items() if value is None] == ["scorer"]
    assert choices.resolve(config, GRAPH).to_dict() == config.to_dict()
    assert stages.plan(config, GRAPH)[-1].name == config.model
    if name.startswith(("stranse_", "paper:stranse", "plain")):
        assert stages.describe(config).keys() <= {"name", "options", "constrained"}


def test_the_paper_models_have_their_stages_terms_and_evidence():
    def plan(model):
        return stages.plan(resolved(f"paper:{model}"), GRAPH)

    assert [stage.name for stage in plan("ctransr")] == ["warm_start", "transr", "ctransr"]
    assert [stage.name for stage in plan("tatec")] == ["two_way", "three_way", "tatec"]
    assert set(plan("rtranse")[-1].hyper.terms) == {"distance", "path_distance"}
    assert set(plan("ptranse")[-1].hyper.terms) == {"path_margin", "relation_prediction"}
    evidence = {model: stages.describe(resolved(f"paper:{model}")).get("evidence") for model in MODELS}
    assert {model: kinds for model, kinds in evidence.items() if kinds} == {
        "ptranse": ["paths"],
        "node_link_feat": ["links", "nodes"],
    }


@given(
    st.integers(0, 99), st.integers(2, 3000), st.integers(1, 50), st.integers(1, 2000), st.integers(1, 500)
)
def test_on_any_graph_the_epochs_asked_for_change_no_other_setting(
    seed, entities, relations, triples, epochs
):
    graph = reference.random_graph(seed, entities, relations, triples)
    usual, asked = resolved(graph=graph).to_dict(), resolved(graph=graph, epochs=epochs).to_dict()
    assert asked == {**usual, "epochs": epochs}


def test_larger_graphs_get_fewer_epochs_and_many_relations_shorter_vectors():
    small, large, varied = (
        resolved(graph=reference.random_graph(0, *sizes))
        for sizes in ((14, 5, 300), (6000, 5, 100_000), (6000, 20_000, 100_000))
    )
    assert small.epochs > 2 * large.epochs
    assert small.dim < large.dim > varied.dim


def test_links_are_evidence_only_where_held_out_triples_have_them_as_training_ones_do():
    both_ways = [(i + step, step, i + 1 - step) for i in range(0, 200, 2) for step in (0, 1)]
    apart = [(i, 0, i + 3) for i in range(0, 40, 2)]
    alike, unlike = (
        reference.graph_of(200, 2, both_ways[20:], valid) for valid in (both_ways[20:60:2], apart)
    )
    chain = reference.graph_of(200, 1, [(i, 0, i + 1) for i in range(199)])
    assert [resolved(graph=graph).evidence.links for graph in (alike, unlike, chain)] == [True, False, False]


def test_a_model_that_is_named_gets_no_evidence():
    assert "own" in stages.describe(resolved())["evidence"]
    assert "evidence" not in stages.describe(resolved(model="stranse"))


@pytest.mark.parametrize(
    ("setting", "value", "moved"),
    [
        ("optimizer", "adam", {"rate", "matrix_rate"}),
        ("norm", 1, {"scale"}),
        ("loss", "margin", {"margin"}),
        ("negatives", 4, set()),
        ("schedule", "constant", set()),
        ("dim", 16, {"rate", "matrix_rate", "warm_start.rate"}),
    ],
)
def test_one_flag_moves_only_what_depends_on_it_and_the_log_names_that(log, setting, value, moved):
    usual, changed = (recipes.flatten(resolved(**given)) for given in ({}, {setting: value}))
    assert {name for name in usual if usual[name] != changed[name]} == {setting, *moved}
    choices.log_moved(stranse_jax.get_config(), stranse_jax.get_config(settings={setting: value}), GRAPH)
    assert set(re.findall(r"([\w.]+) is \S+, not", log.text)) == moved


def test_a_saved_config_reads_a_newer_setting_as_switched_off():
    assert recipes.saved_config({"dim": 4}).rerank is False


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("paper", {}, "written paper:MODEL"),
        ("plain:transe", {}, "written plain$"),
        ("paper:transx", {}, "config.model must be one of unstructured"),
        ("paper:ntn", {"options": {"slice": 2}}, "no option of this model, which has slices"),
        ("paper:ntn", {"options": {"slices": 0}}, "slices must be above 0"),
        ("paper:ctransr", {"warm_start": {"epochs": 0}}, "starts from TransE"),
        ("paper:ptranse", {"reciprocal": True}, "not reciprocal"),
        ("paper:distmult", {"terms": {"path_margin": 1}}, "adds up translations"),
        ("plain", {"negatives": 0}, "config.negatives must be above 0"),
        ("default", {"dropout": 1}, "below 1"),
    ],
)
def test_settings_that_make_no_sense_are_refused(recipe, settings, message):
    with pytest.raises(UserError, match=message):
        resolved(recipe, **settings)


def test_every_setting_has_its_flag_and_a_data_set_may_be_spelt_as_usual(stranse, cities):
    assert "--config.warm_start.batch.tiles" in stranse("train", "--help").out
    printed = stranse("train", "--print_config", "--config=stranse_fb15k-237_fast", f"--data={cities}").out
    assert json.loads(printed)["optimizer"] == "row_adagrad"


def test_the_default_says_what_it_used_and_answers_with_one_score_for_a_triple(model):
    assert "graph evidence (own" in repr(model)
    answer = model.predict(relation="speaks", tail="Portuguese")[0]
    scored = model.score([(answer["head"], "speaks", "Portuguese")])["score"].to_numpy()
    np.testing.assert_allclose(scored, answer["score"], rtol=1e-4, atol=1e-4)


def test_the_default_learns_umls(public):
    assert stranse_jax.train(public("umls")).training["metrics"]["valid"]["filtered"]["mrr"] > 0.95


def test_the_default_leaves_costly_evidence_off_a_graph_of_crowded_hubs():
    def paths(hubs):
        triples = np.random.default_rng(0).integers(0, [hubs, 400, hubs], (30_000, 3))
        graph = reference.graph_of(5000, 400, np.unique(triples, axis=0))
        return choices.resolve(stranse_jax.get_config(), graph).evidence.paths

    assert [paths(5000), paths(10)] == [True, False]
