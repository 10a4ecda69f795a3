"""Graph evidence and paths, against brute force."""

import dataclasses
import functools

import brute
import formulas
import jax
import numpy as np
import pytest
import reference
from hypothesis import example, given
from hypothesis import strategies as st
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax.description import scorer_of
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evidence import weights
from stranse_jax.evidence.paths import Paths
from stranse_jax.evidence.term import Evidence
from stranse_jax.graph.answers import Side
from stranse_jax.graph.links import Links
from stranse_jax.run.validation import Validation
from stranse_jax.training import path_terms

ENTITIES, RELATIONS = 6, 3
TRIPLES = st.tuples(*(st.integers(0, size - 1) for size in (ENTITIES, RELATIONS - 1, ENTITIES)))
GRAPHS = st.lists(TRIPLES, min_size=12, max_size=40).map(lambda x: reference.graph_of(ENTITIES, RELATIONS, x))
"""They have loops, and train lacks their last relation."""

CLOSED = [(h, 0, t) for h in range(4) for t in range(h, 4)]
AWKWARD = [
    reference.graph_of(ENTITIES, 1, CLOSED),  # one relation, which is transitive and has loops
    reference.graph_of(ENTITIES, RELATIONS, [(0, 1, 0), (1, 1, 1), (2, 1, 2)]),  # loops alone
    reference.graph_of(ENTITIES, RELATIONS, [(0, 0, 1), (2, 0, 3), (4, 2, 5)]),  # no paths
]
GRAPH = reference.random_graph(entities=7, relations=3, triples=70)


def on_any_graph(test):
    return given(graph=GRAPHS)(functools.reduce(lambda test, x: example(graph=x)(test), AWKWARD, test))


def paths_of(graph):
    return Paths(Links(graph.train, len(graph.entities), len(graph.relations)))


def with_rules(params, graph):
    """Path evidence from the rules that brute force finds."""
    for relation in range(len(graph.relations)):
        for place, (kind, (value, _)) in enumerate(
            brute.rules(graph.train, len(graph.relations), relation).items()
        ):
            params["relation"][weights.PATH_STEPS][relation, place] = kind
            params["relation"][weights.PATH_VALUES][relation, place] = value
    params["shared"][weights.PATH_WEIGHT] = np.array(1.5, np.float32)
    return params


def model_of(graph, reciprocal=False, kinds=weights.KINDS):
    description = {
        "name": "distmult",
        "options": {"dim": 2},
        "evidence": list(kinds),
        "reciprocal": reciprocal,
    }
    params = reference.any_params(scorer_of(description, graph), graph, reciprocal=reciprocal)
    return stranse_jax.Model(description, with_rules(params, graph) if "paths" in kinds else params, graph)


def by_side(model):
    """[heads, relations, tails] for each side: the scores that its queries should get."""
    arguments = model.description, model.params, model.graph
    tails = formulas.cube(*arguments) + brute.evidence(*arguments[1:])
    if not model.description["reciprocal"]:
        return tails, tails
    return formulas.cube(*arguments, True).T + brute.evidence(*arguments[1:], heads=True), tails


@on_any_graph
def test_walks_are_all_the_other_ways_from_head_to_tail(graph):
    paths, relations = paths_of(graph), len(graph.relations)
    [found], every = paths.walks(graph.train), brute.every_walk(graph.train, relations)
    steps = map(tuple, paths.unpack(found.kinds).tolist())
    assert sorted(
        zip(found.triples.tolist(), steps, found.resources.round(9).tolist(), strict=True)
    ) == sorted(
        (row, kind, round(resource, 9))
        for row, triple in enumerate(graph.train.tolist())
        for kind, resource in brute.walks_of(triple, every, relations)
    )


@on_any_graph
def test_rules_have_their_confidence_and_support_and_the_best_are_kept(graph):
    paths = paths_of(graph)
    for relation in np.unique(graph.train[:, 1]):
        own, expected = (
            graph.train[graph.train[:, 1] == relation],
            brute.rules(graph.train, len(graph.relations), relation),
        )
        kinds, *figures = paths.rules(own, weights.RULES)
        assert list(map(tuple, paths.unpack(kinds).tolist())) == sorted(expected)
        np.testing.assert_allclose(
            np.transpose(figures).ravel(), np.ravel([expected[x] for x in sorted(expected)])
        )
        _, confidence, support = paths.rules(own, 2)
        merits = sorted(p * share**0.5 for p, share in expected.values())
        np.testing.assert_allclose(sorted(confidence * support**0.5), merits[-2:])


def test_a_large_relation_is_judged_by_a_sample_in_several_pieces():
    pairs = [(2 * i, 2 * i + 1) for i in range(1200)]
    graph = reference.graph_of(2400, 2, [(h, 0, t) for h, t in pairs] + [(t, 1, h) for h, t in pairs[:900]])
    paths = paths_of(graph)
    kinds, confidence, support = paths.rules(graph.train[:1200], weights.RULES)
    assert paths.unpack(kinds).tolist() == [[3, 4]]
    assert (confidence[0], support[0]) == pytest.approx((300 / 308, 0.75))


@on_any_graph
def test_following_paths_sums_their_values_over_all_walks(graph):
    paths, relations, anchors = paths_of(graph), len(graph.relations), np.array([3, 0, 3, 5])
    steps = np.array(list(np.ndindex(2 * relations, 2 * relations + 1)))
    values, expected = np.random.default_rng(0).random(len(steps)), np.zeros((ENTITIES, ENTITIES))
    for head, (first, second), tail, _ in brute.every_walk(graph.train, relations):
        expected[head, tail] += values[first * (2 * relations + 1) + second]
    for kinds, sums in (steps, expected), (paths.reverse(steps), expected.T):
        found = paths.follow(anchors, kinds, values)
        np.testing.assert_allclose(0 if found is None else found.toarray(), sums[anchors])


@on_any_graph
def test_evidence_for_pairs_and_for_blocks_is_its_definition(graph):
    model, (heads, tails) = model_of(graph), np.indices((ENTITIES, ENTITIES), np.int32).reshape(2, -1)
    evidence, expected = model.fitted.evidence, brute.evidence(model.params, graph)
    anchors, block = np.arange(ENTITIES, dtype=np.int32), np.array([1, 2, 4], np.int32)
    for r in range(len(graph.relations)):
        np.testing.assert_allclose(
            evidence.pairs(model.params, r, heads, tails), expected[:, r].ravel(), atol=1e-5
        )
        for side, table in (Side.TAIL, expected[:, r]), (Side.HEAD, expected[:, r].T):
            found = evidence.block(model.params, r, side, anchors, block, 4)
            np.testing.assert_allclose(np.asarray(found)[:, :3], table[:, block], atol=1e-5)


@on_any_graph
def test_a_training_triple_is_no_evidence_for_itself(graph):
    params, sizes = model_of(graph).params, (ENTITIES, len(graph.relations))
    for row, (_, relation, _) in list(enumerate(graph.train.tolist()))[: 10 * (len(graph.train) > 1)]:
        with_it, without = (
            Evidence(train, *sizes).pairs(params, relation, graph.train[[row], 0], graph.train[[row], 2])
            for train in (graph.train, np.delete(graph.train, row, 0))
        )
        assert with_it == pytest.approx(without)


@pytest.mark.parametrize("reciprocal", [False, True])
def test_score_predict_and_evaluate_add_the_same_evidence(reciprocal):
    model = model_of(GRAPH, reciprocal)
    expected, entities, relations = (
        by_side(model),
        *(x.labels.to_pylist() for x in (GRAPH.entities, GRAPH.relations)),
    )
    every = [(entities[h], relations[r], entities[t]) for h, r, t in np.ndindex(expected[0].shape)]
    np.testing.assert_allclose(model.score(every)["score"], expected[Side.TAIL].ravel(), atol=1e-5)
    for side, query in (
        (Side.HEAD, (None, relations[1], entities[2])),
        (Side.TAIL, (entities[3], relations[2], None)),
    ):
        answers = model.predict(*query, include_known=True)
        places = [every.index((x["head"], x["relation"], x["tail"])) for x in answers]
        assert len(answers) >= len(entities) - 1
        np.testing.assert_allclose([x["score"] for x in answers], expected[side].ravel()[places], atol=1e-5)
    test, known = GRAPH.splits["test"], GRAPH.known()
    ranks = [
        1
        + reference.counts(expected[side].__getitem__, test, known, lambda *_: range(len(entities)))[
            0, :, side
        ]
        for side in Side
    ]
    figures = model.evaluate()["filtered"]
    assert (figures["mr"], figures["mrr"]) == pytest.approx((np.mean(ranks), np.mean(1 / np.array(ranks))))


def test_past_the_limit_types_of_link_share_their_weights(monkeypatch):
    monkeypatch.setattr(weights, "_MOST_LINK_WEIGHTS", 12)
    scorer = weights.with_evidence(reference.scorer("distmult", dim=2), ["links"], 7, 3)
    params = reference.any_params(scorer, GRAPH)
    spread = {"relation": {weights.LINKS: params["relation"][weights.LINKS][:, [0, 1, 2, 3, 0, 1]]}}
    found = Fitted.of(scorer, params, GRAPH).evidence.pairs(
        params, 1, *np.indices((7, 7), np.int32).reshape(2, -1)
    )
    np.testing.assert_allclose(found, brute.evidence(spread, GRAPH)[:, 1].ravel(), atol=1e-5)


def trained(path_weight, **splits):
    settings = {
        "config": "plain",
        "model": "distmult",
        "dim": 2,
        "reciprocal": True,
        "keep": "last",
        "epochs": 2,
    }
    graph = dataclasses.replace(GRAPH, splits={**GRAPH.splits, **splits})
    return stranse_jax.train(
        graph, **settings, evidence={**dict.fromkeys(weights.KINDS, True), "path_weight": path_weight}
    )


def test_held_out_triples_change_no_parameter_and_no_score():
    one, other = (
        trained(2.0),
        trained(2.0, valid=GRAPH.splits["test"][:, ::-1], test=GRAPH.splits["valid"][:2]),
    )
    assert all(np.any(x) for x in one.params["relation"].values())
    jax.tree.map(np.testing.assert_array_equal, one.params, other.params)
    every = [(f"e{h:04}", f"r{r:04}", f"e{t:04}") for h, r, t in np.ndindex(7, 3, 7)]
    assert one.score(every)["score"] == other.score(every)["score"]
    np.testing.assert_allclose(one.score(every)["score"], by_side(one)[Side.TAIL].ravel(), atol=1e-5)


def test_test_triples_have_no_part_in_choosing_the_weight_of_paths(monkeypatch):
    seen, figures = [], Validation.figures
    monkeypatch.setattr(Validation, "figures", lambda *given: seen.append(figures(*given)) or seen[-1])
    one, count = trained(0.0), len(seen)
    other = trained(0.0, test=np.array(list(np.ndindex(7, 3, 7)), np.int32)[::2])
    assert count > 1
    assert seen[:count] == seen[count:]
    jax.tree.map(np.testing.assert_array_equal, one.params, other.params)


def path_weights(term, graph, triple, walks, rules):
    """What each kind of path weighs in a triple's loss."""
    relations = len(graph.relations)
    own, found = brute.walks_of(triple, walks, relations), {}
    for kind, (confidence, support) in rules.items():
        reliability = sum(x for other, x in own if other == kind) / (sum(x for _, x in own) or 1)
        if term is path_terms.PATH_MARGIN:
            found[kind] = reliability * (reliability > 0.01) * (0.99 * confidence + 0.01)
        elif reliability and not {triple[1], triple[1] + relations, 2 * relations} & set(kind):
            found[kind] = support
    return found


@pytest.mark.parametrize(
    "term", [path_terms.PATH_MARGIN, path_terms.PATH_DISTANCE], ids=lambda term: term.name
)
@on_any_graph
def test_a_triple_draws_one_of_its_four_heaviest_paths_to_stand_for_them(term, graph):
    relations, draws, row = len(graph.relations), 4000, len(graph.train) // 2
    triple = tuple(graph.train[row].tolist())
    walks, rules = brute.every_walk(graph.train, relations), brute.rules(graph.train, relations, triple[1])
    expected = path_weights(term, graph, triple, walks, rules)
    tiles = np.append(np.full(draws, row), -1)[None]
    [ids], ([signs], [weight]) = term.prepare(graph)(np.random.default_rng(0), np.array(triple[1:2]), tiles)
    assert (weight[-1], ids[-1].tolist()) == (0, 3 * [relations])
    assert weight[0] == pytest.approx(sum(sorted(expected.values())[-4:]) * (relations > 1), abs=1e-6)
    kinds = np.where(signs == 0, 2 * relations, ids[:, :2] + relations * (signs < 0))[weight > 0]
    for kind, count in zip(*np.unique(kinds, axis=0, return_counts=True), strict=True):
        assert count / draws == pytest.approx(expected[tuple(kind)] / weight[0], abs=0.03)
    assert set(ids[weight > 0, 2].tolist()) <= set(range(relations)) - {triple[1]}
