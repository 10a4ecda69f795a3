import collections
import dataclasses
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

import stranse_jax
from stranse_jax.evaluation import baselines, relation_verdicts
from stranse_jax.evaluation.ranks import Ranks, everyone
from stranse_jax.evidence.weights import PATH_WEIGHT
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.model import verdict

RELEASED = Path(__file__).parent / "format2_runs" / "default"


def known(triples, entities):
    return [Answers(triples, side, entities) for side in Side]


def ranks_of(places, rivals=999):
    above = np.asarray(places) - 1
    return Ranks(above, 0 * above, 0 * above + rivals)


@given(st.integers(0, 999), st.sampled_from([1, 3]), st.booleans())
def test_degree_ranks_are_those_of_brute_force(seed, stride, is_known):
    graph = reference.random_graph(seed, entities=12)
    test, candidates = graph.splits["test"], lambda *_: np.arange(0, 12, stride, dtype=np.int32)
    facts = graph.known() if is_known else graph.train
    found = baselines.degree_ranks(graph.train, test, known(facts, 12), candidates)
    for side in Side:
        uses = collections.Counter(graph.train[:, side.answer])
        expected = reference.counts(lambda t, u=uses, s=side: u[t[s.answer]], test, facts, candidates)
        np.testing.assert_array_equal(np.stack(dataclasses.astuple(found))[..., side], expected[..., side])


def test_baselines_take_memory_in_proportion_to_a_hub():
    people = np.arange(1, 50_001, dtype=np.int32)
    facts = np.stack([people, 0 * people, 0 * people], axis=1)
    tracemalloc.start()
    found = baselines.rank(facts[5000:], facts[:5000], known(facts, 50_001), everyone(50_001))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * facts.nbytes
    assert found["popularity"].rivals[0].tolist() == [1, 50_000]


@pytest.mark.parametrize("triples", [10, 30, 300, 3000])
def test_random_ranks_seldom_beat_chance_however_bad_popularity_is(triples):
    rng, last = np.random.default_rng(0), ranks_of(np.full((triples, 2), 1000))
    ours, theirs = (
        1 / rng.integers(1, 1001, (500, triples, 2)),
        baselines.baseline_reciprocal_ranks({"popularity": last}),
    )
    assert sum(baselines.lead(each.mean(axis=1), theirs["chance"])["is_clear"] for each in ours) <= 3
    found = baselines.compare(ranks_of(rng.integers(1, 1001, (triples, 2))), last)
    assert (found["beats_popularity"], found["beats_baselines"]) == (True, False)


def test_knowing_only_which_entities_are_common_does_not_pass():
    rng, entities = np.random.default_rng(0), 500
    ends = rng.choice(entities, (2, 4000), p=(weights := 1 / np.arange(1, entities + 1)) / weights.sum())
    facts = rng.permutation(np.unique(np.stack([ends[0], rng.integers(200, size=4000), ends[1]], 1), axis=0))
    graph = reference.graph_of(entities, 200, facts[400:], test=facts[:400])
    rivals = baselines.rank(graph.train, graph.splits["test"], known(facts, entities), everyone(entities))
    found = baselines.compare(rivals["degree"], **rivals)
    assert [name for name, lead in found["leads"].items() if not lead["is_clear"]] == ["degree"]
    assert not found["beats_baselines"]


def test_figures_saved_without_the_verdict_are_judged_by_their_intervals():
    metrics = json.loads((RELEASED / "metrics.json").read_text())["test"]
    assert "The model beats" in verdict.summary("test", metrics)
    metrics["baselines"]["chance"]["mrr"] = metrics["filtered"]["mrr"]
    assert "does not beat chance" in verdict.verdict(metrics)


def test_a_relation_s_hits_are_places_in_lists_and_its_verdict_needs_data():
    held_out = np.array(
        [(0, 0, tail) for tail in range(1, 13)] + [(0, 1, 1)] + [(n, 2, 0) for n in range(1, 13)]
    )
    first, last = (ranks_of(np.full((len(held_out), 2), place)) for place in (1, 50))
    popular = ranks_of(np.where(held_out[:, 1:2] == 2, first.mean, last.mean).astype(int))
    found = relation_verdicts.relation_verdicts(
        np.array([[20, 0, 1]]), held_out, held_out, first, {"popularity": popular}
    )
    assert [each["verdict"] for each in found.values()] == ["better", "too little data", "no better"]
    assert found[0]["model"] == {"top_1": 12 + 1, "top_10": 12 + 10}
    assert (found[0]["queries"], found[0]["popularity"]["top_10"]) == (2 + 12, 0)


def test_paths_without_a_weight_are_not_named():
    model = stranse_jax.load(RELEASED)
    for weight in 0, 1:
        shared = {**model.params["shared"], PATH_WEIGHT: np.float32(weight)}
        assert (
            "paths" in repr(dataclasses.replace(model, params={**model.params, "shared": shared}))
        ) == weight
