import collections
import dataclasses
import functools

import jax
import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from stranse_jax import Model, UserError
from stranse_jax.evaluation import baselines, blocks, counting, workers
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import Ranks, everyone, rank
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.parallel import platforms
from stranse_jax.scorers import models
from stranse_jax.scorers.base import Map
from stranse_jax.scorers.queries import is_relation_independent


@pytest.fixture(params=["strips", "wide"], scope="module")
def either_ranker(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(platforms, "is_cpu", lambda platform: request.param == "strips")
        yield


def known(graph):
    return [Answers(graph.known(), side, len(graph.entities)) for side in Side]


def stacked(ranks):
    return np.stack([ranks.above, ranks.tied, ranks.rivals])


def coarse_params(scorer, graph, seed):
    """Small whole numbers, so that float32 is exact and ties are many."""
    return jax.tree.map(lambda x: np.round(2 * x), reference.random_params(scorer, graph, seed))


def assert_brute_force(scorer, norm, graph, params, candidates):
    test = graph.splits["test"]
    ranks = rank(Fitted(scorer, params), test, known(graph), candidates)
    score = functools.cache(functools.partial(reference.score, reference.float64(params), norm))
    for protocol, facts in ("raw", []), ("filtered", graph.known()):
        np.testing.assert_array_equal(
            stacked(ranks[protocol]), reference.counts(score, test, facts, candidates)
        )


def model_of(graph, change=lambda table: table):
    params = reference.random_params(reference.scorer("stranse", dim=4, norm=1), graph)
    return Model({"name": "stranse", "options": {"dim": 4, "norm": 1}}, jax.tree.map(change, params), graph)


@pytest.mark.parametrize(("name", "norm"), [("stranse", 1), ("stranse", 2), ("transe", 1)])
@settings(max_examples=8)
@given(seed=st.integers(0, 999), ties=st.booleans())
def test_ranks_are_those_of_brute_force(either_ranker, name, norm, seed, ties):
    scorer, graph = reference.scorer(name, dim=4, norm=norm), reference.random_graph(seed)
    params = (coarse_params if ties else reference.random_params)(scorer, graph, seed)
    assert_brute_force(scorer, norm, graph, params, everyone(30))


@pytest.mark.parametrize(
    "candidates", [np.arange(300), np.arange(5, 300, 2), np.array([7]), np.arange(0)], ids=len
)
@pytest.mark.parametrize("least_hub", [1024, 35], ids=["", "hubs"])
def test_ranks_hold_over_several_blocks_and_within_candidates(
    either_ranker, monkeypatch, candidates, least_hub
):
    monkeypatch.setattr(platforms, "ranker_bytes", lambda capacity: 1)
    monkeypatch.setattr(counting, "_LEAST_HUB", least_hub)
    monkeypatch.setattr(blocks, "MOST_CANDIDATES", blocks.LANES)
    scorer, rng = reference.scorer("stranse", dim=4, norm=1), np.random.default_rng(0)
    hubs = rng.integers(0, [3, 2, 300], (700, 3))
    graph = reference.graph_of(300, 2, hubs[:600], test=hubs[600:])
    assert_brute_force(
        scorer, 1, graph, coarse_params(scorer, graph, 0), lambda *_: candidates.astype(np.int32)
    )


@pytest.mark.parametrize("name", ["transe", "distmult", "rotate", "ntn"])
def test_queries_of_several_relations_share_tiles_and_get_the_same_ranks(name):
    scorer, graph = models.MODELS[name].build(dim=4), reference.random_graph()
    assert is_relation_independent(scorer, Side.TAIL)
    fitted = Fitted(scorer, reference.random_params(scorer, graph))
    mixed, apart = (rank(fitted, graph.splits["test"], known(graph), each) for each in (None, everyone(30)))
    np.testing.assert_array_equal(stacked(mixed["filtered"]), stacked(apart["filtered"]))


def test_a_map_that_reads_a_relation_is_not_shared_whoever_declares_the_parameter():
    transe = models.transe(4)
    shifted = Map(lambda entity, relation: entity["entity"] * relation["translation"], transe.tail.entity)
    scorer = dataclasses.replace(transe, tail=shifted)
    assert [is_relation_independent(scorer, side) for side in Side] == [True, False]
    assert [is_relation_independent(models.rotate(4), side) for side in Side] == [False, True]


def test_a_block_is_bounded_whatever_the_number_of_entities():
    params = {"entity": {"entity": np.zeros((1, 512))}}
    assert blocks.block_size(params, 10**9) * 512 * 4 <= 32 * 2**20


def test_a_constant_model_ranks_at_chance(either_ranker):
    metrics = model_of(reference.random_graph(), np.zeros_like).evaluate()
    assert metrics["raw"]["mr"] == (30 + 1) / 2
    assert metrics["filtered"]["mr"] == pytest.approx(metrics["baselines"]["chance"]["mr"])
    assert metrics["filtered"]["adjusted_mr"] == pytest.approx(1)
    assert (metrics["optimistic"]["raw"]["mr"], metrics["pessimistic"]["raw"]["mr"]) == (1, 30)
    assert not metrics["baselines"]["beats_popularity"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_row_that_is_not_finite_is_an_error(either_ranker, value):
    graph, scorer = reference.random_graph(), reference.scorer("stranse", dim=4, norm=1)
    params = reference.random_params(scorer, graph)
    params["entity"]["entity"][29, 0] = value
    with pytest.raises(UserError, match=r"'entity' is not finite in 1 of 30 rows.*e0029"):
        Model({"name": "stranse", "options": {"dim": 4, "norm": 1}}, params, graph)
    with pytest.raises(UserError, match="not finite"):
        rank(Fitted(scorer, params), np.array([[0, 0, 1]], np.int32), known(graph))


def test_scores_that_overflow_are_an_error(either_ranker):
    model = model_of(reference.random_graph(), lambda table: table * 1e30)
    for ask in (
        model.evaluate,
        lambda: model.predict("e0001", "r0000"),
        lambda: model.score([("e0001", "r0000", "e0002")]),
    ):
        with pytest.raises(UserError, match="not finite"):
            ask()


def test_figures_by_side_relation_category_and_for_seen_entities():
    train = [(0, 0, 1), (2, 0, 3), (0, 1, 1), (0, 1, 2), (0, 1, 3)]
    found = model_of(reference.graph_of(6, 2, train, test=[(1, 0, 5), (3, 0, 2), (0, 1, 0)])).assess()
    metrics, ranks = found.metrics, found.ranks["filtered"].mean
    assert metrics["filtered"]["mrr"] == pytest.approx((1 / ranks).mean())
    assert metrics["by_side"]["head"]["filtered"]["mr"] == ranks[:, 0].mean()
    assert metrics["by_relation"]["r0000"]["by_side"]["tail"]["filtered"]["mr"] == ranks[:2, 1].mean()
    assert metrics["by_category"]["1-M"]["filtered"]["mr"] == ranks[2].mean()
    assert [group["triples"] for group in metrics["by_category"].values()] == [2, 1, 0, 0]
    assert (metrics["triples"], metrics["seen_in_train"]["triples"]) == (3, 2)
    assert metrics["seen_in_train"]["filtered"]["mr"] == ranks[1:].mean()


@given(st.integers(0, 999), st.sampled_from([1, 3]))
def test_popularity_ranks_are_those_of_brute_force(seed, stride):
    graph = reference.random_graph(seed, entities=12)
    test, candidates = graph.splits["test"], lambda *_: np.arange(0, 12, stride, dtype=np.int32)
    found = stacked(baselines.popularity_ranks(graph.train, test, known(graph), candidates))
    for side in Side:
        uses = collections.Counter((triple[1], triple[side.answer]) for triple in graph.train)
        expected = reference.counts(
            lambda t, u=uses, s=side: u[t[1], t[s.answer]], test, graph.known(), candidates
        )
        np.testing.assert_array_equal(found[..., side], expected[..., side])


@pytest.mark.parametrize("triples", [400, 20_000])
def test_the_bootstrap_interval_has_the_textbook_width(triples):
    above = np.random.default_rng(0).integers(0, 5, (triples, 2))
    ranks = Ranks(above, 0 * above, 0 * above + 9)
    values = (1 / ranks.mean).mean(axis=1)
    reach = 1.96 * values.std() / np.sqrt(triples)
    found = baselines.compare(ranks, Ranks(above + 1, ranks.tied, ranks.rivals))
    assert found["mrr_interval"] == pytest.approx(
        [values.mean() - reach, values.mean() + reach], abs=0.2 * reach
    )
    assert found["beats_popularity"]


def test_ranks_are_the_same_when_shared_among_devices(either_ranker, monkeypatch):
    monkeypatch.setattr(workers, "_LEAST_SHARED", 0)
    scorer, graph = reference.scorer("stranse", dim=4, norm=1), reference.random_graph()
    assert_brute_force(scorer, 1, graph, reference.random_params(scorer, graph), everyone(30))
