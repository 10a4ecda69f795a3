import jax
import numpy as np
import pytest
import reference
from quick import quick_updates  # noqa: F401

from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.scores import score_triples
from stranse_jax.evidence import weights
from stranse_jax.graph.answers import Side
from stranse_jax.model import placing

OLD = reference.random_graph(entities=20, triples=150).train
# 20 and 21 have facts with trained entities, 22 only with 21, and 23 only of a relation that is new too.
FACTS = np.array([(20, 0, 3), (20, 1, 4), (5, 2, 21), (21, 1, 22), (23, 3, 0)], np.int32)
GRAPH = reference.graph_of(24, 4, [*OLD, *FACTS])
IS_NEW = np.arange(24) >= 20


def fitted_of(scorer, reciprocal=False):
    return Fitted.of(scorer, reference.any_params(scorer, GRAPH, reciprocal=reciprocal), GRAPH)


@pytest.mark.parametrize(
    ("name", "reciprocal"),
    [("stranse", False), ("complex", True), ("kg2e", False), ("ctransr", False), ("conve", True)],
)
def test_only_new_entities_move_and_they_keep_their_constraints(name, reciprocal):
    fitted = fitted_of(reference.scorer(name, dim=4), reciprocal)
    before = jax.tree.map(np.copy, fitted.params)
    params, is_placed = placing.placed(fitted, GRAPH.train, IS_NEW)
    assert np.flatnonzero(is_placed).tolist() == [20, 21, 22]
    np.testing.assert_equal(fitted.params, before)
    np.testing.assert_equal({**params, "entity": None}, {**before, "entity": None})
    for key, table in params["entity"].items():
        np.testing.assert_equal(table[~is_placed], before["entity"][key][~is_placed])
        project = jax.vmap(fitted.scorer.params["entity"][key].project)
        np.testing.assert_allclose(project(table[is_placed]), table[is_placed], atol=1e-6, equal_nan=False)
        assert (table[is_placed] != before["entity"][key][is_placed]).any()


@pytest.mark.parametrize("reciprocal", [False, True])
@pytest.mark.parametrize("side", Side)
def test_a_new_entity_comes_to_answer_its_own_query(side, reciprocal):
    fitted, fact = fitted_of(reference.scorer("distmult", dim=32), reciprocal), np.array([[0, 1, 0]])
    fact[0, side.anchor], fact[0, side.answer] = 20, 7
    params, _ = placing.placed(fitted, np.concatenate([OLD, fact]), IS_NEW)
    triples = np.repeat(fact, 20, axis=0)
    triples[:, side.answer] = np.arange(20)
    assert score_triples(fitted.having(params), triples, side).argmax() == 7


def test_a_new_entity_has_the_evidence_of_those_with_the_same_fact():
    fitted = fitted_of(weights.with_evidence(reference.scorer("node_link_feat"), ["nodes"], 24, 4))
    facts = np.array([(1, 0, 3), (2, 0, 3), (4, 0, 5), (20, 0, 3)])
    params, _ = placing.placed(fitted, facts, IS_NEW)
    for name in weights.NODES.values():
        table = params["relation"][name]
        np.testing.assert_allclose(table[:, 20], table[:, [1, 2]].mean(axis=1), atol=1e-6)


def test_without_new_entities_nothing_changes():
    fitted = fitted_of(reference.scorer("transe", dim=4))
    params, is_placed = placing.placed(fitted, OLD, IS_NEW)
    assert params is fitted.params
    assert not is_placed.any()
