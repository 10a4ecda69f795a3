import json

import numpy as np
import pytest

from stranse_jax.graph.inspection import format_inspection, inspect_graph
from stranse_jax.graph.load import load_graph
from stranse_jax.graph.statistics import CATEGORIES, categories, heads_per_tail, tails_per_head


@pytest.mark.filterwarnings("error")
def test_tails_per_head_and_heads_per_tail():
    triples = np.array([[0, 0, 1], [0, 0, 2], [0, 0, 3], [4, 0, 3], [1, 2, 0], [2, 2, 0]])
    assert tails_per_head(triples, 3).tolist() == [2, 1, 1]
    assert heads_per_tail(triples, 3).tolist() == [4 / 3, 1, 2]


def test_categories_count_the_distinct_triples_of_all_splits():
    train = [("a", "one", "b"), ("a", "fans out", "b"), ("a", "fans in", "c"), ("b", "fans in", "c")]
    graph = load_graph({"train": train, "test": [("a", "fans out", "c"), ("a", "one", "b")]})
    assert [CATEGORIES[category] for category in categories(graph)] == ["M-1", "1-M", "1-1"]


def test_each_kind_of_leak_is_counted():
    chain = [(f"e{n}", f"e{n + 1}") for n in range(10)]
    facts = [(a, relation, b) for a, b in chain for relation in ("next", "then")]
    facts += [fact for a, b in chain for fact in [(a, "has", b + "'"), (b + "'", "of", a)]]
    facts += [fact for a, b in chain for fact in [(a, "near", b + "*"), (b + "*", "near", a)]]
    test = [("e0", "next", "e1"), ("e1", "has", "e2'"), ("e2", "near", "e3*"), ("e0", "has", "new")]
    report = inspect_graph(load_graph({"train": sorted(set(facts) - set(test)), "test": test}))
    assert json.loads(json.dumps(report)) == report
    assert (report["entities"], report["relations"], report["triples"]) == (32, 5, 61)
    assert report["unseen"] == {"entities": 1, "relations": 0}
    leakage = report["leakage"]
    assert leakage["test_share_by_kind"] == {
        "duplicate": 0.25,
        "inverse": 0.25,
        "symmetric": 0.25,
        "in_train": 0,
    }
    assert "Leakage: 50.0% of test" in format_inspection(report)
    assert "of ~ has (100% of its pairs)" in format_inspection(report)


def test_a_graph_of_one_loop():
    report = inspect_graph(load_graph([("a", "r", "a")]))
    assert (report["triples"], report["leakage"]["test_share"]) == (1, 0)


def test_the_categories_of_fb15k(public):
    graph = load_graph(public("fb15k"))
    test = categories(graph)[graph.splits["test"][:, 1]]
    assert (100 * np.bincount(test) / len(test)).round(1).tolist() == [1.4, 8.9, 14.6, 75.1]


@pytest.mark.parametrize(
    ("name", "entities", "least", "most"),
    [
        ("wn18", 40_943, 0.7, 1),
        ("fb15k", 14_951, 0.6, 1),
        ("fb15k-237", 14_541, 0, 0.01),
        ("wn11", 38_588, 0, 0.01),
    ],
)
def test_the_audit_of_public_data(public, name, entities, least, most):
    report = inspect_graph(load_graph(public(name)))
    assert report["entities"] == entities
    assert least <= report["leakage"]["test_share"] <= most
    assert report["leakage"]["flagged"] == (least > 0)


def test_relations_that_crowd_one_pair_give_a_list_in_proportion():
    facts = [("a", f"r{n}", "b") for n in range(3000)] + [("b", f"s{n}", "a") for n in range(3000)]
    graph = load_graph({"train": facts[1:], "test": facts[:1]}, columns="head,relation,tail")
    leakage = inspect_graph(graph)["leakage"]
    assert leakage["relations"] == {"duplicate": 6000, "inverse": 6000, "symmetric": 0}
    assert leakage["test_share"] == 1
    assert len(leakage["overlaps"]) < 20 * len(facts)


def test_a_crowded_pair_counts_towards_every_share():
    crowd = [fact for n in range(100) for fact in [("a", f"r{n}", "b"), (f"c{n}", f"r{n}", "d")]]
    twins = [(head, relation, "f") for head in "ghi" for relation in ("r7", "r93")]
    graph = load_graph({"train": crowd + twins, "test": [("g", "r1", "h")]}, columns="head,relation,tail")
    found = inspect_graph(graph)["leakage"]["overlaps"]
    assert [(x["relation"], x["other"], x["share"]) for x in found] == [
        ("r7", "r93", 0.8),
        ("r93", "r7", 0.8),
    ]
