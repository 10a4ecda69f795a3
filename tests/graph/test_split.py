import collections

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stranse_jax.errors import UserError
from stranse_jax.graph import hashing, split
from stranse_jax.graph.arrow import text_array
from stranse_jax.graph.load import load_graph

ORDER = "head,relation,tail"


def random_facts(n, entities=60, relations=4):
    rows = np.random.default_rng(0).integers([entities, relations, entities], size=(n, 3))
    return sorted({(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rows})


def test_each_relation_gives_a_tenth_to_valid_and_to_test():
    graph = load_graph(random_facts(2000))
    totals = np.bincount(graph.known()[:, 1])
    for part in "valid", "test":
        np.testing.assert_allclose(np.bincount(graph.splits[part][:, 1]) / totals, 0.1, atol=0.015)


def test_the_seed_decides_and_the_row_order_does_not():
    facts = random_facts(500)
    first = load_graph(facts, seed=1).fingerprint()
    assert load_graph(facts[::-1], seed=1).fingerprint() == first
    assert load_graph(facts, seed=2).fingerprint()["test"] != first["test"]


@pytest.mark.parametrize("most", [20_000, 200])
def test_a_longer_file_keeps_most_of_the_split(monkeypatch, labelled, most):
    monkeypatch.setattr(split, "MOST", most)
    facts = random_facts(30_000, entities=2000)
    more = [(f"a new {n % 300}", f"r{n % 5}", f"e{n}") for n in range(1500)]
    short, long = load_graph(facts), load_graph(facts + more)
    for part in "valid", "test":
        before, after = (labelled(graph, graph.splits[part]) for graph in (short, long))
        assert len(before) == min(most, round(len(facts) / 10))
        assert len(before & after) > 0.85 * len(before)
    assert not labelled(short, short.splits["valid"]) & labelled(long, long.splits["test"])


def test_a_label_has_one_hash_whatever_stands_beside_it(monkeypatch):
    monkeypatch.setattr(hashing, "_LABELS_AT_ONCE", 2)
    labels = ["ab", "ba", "", "é", "a"]
    together = hashing.hash_labels(text_array(labels), 3).tolist()
    assert together == [hashing.hash_labels(text_array([label]), 3).item() for label in labels]
    assert len(set(together)) == len(labels)


@pytest.mark.parametrize("shares", [(0.05, 0.2), (0, 0.1), (0.1, 0), (0, 0), (0.3, 0.4)])
def test_each_split_gets_its_share(shares):
    whole = load_graph(random_facts(2000)).merged()
    graph = split.split_graph(whole, 0, *shares)
    found = [len(graph.splits[part]) / len(whole.train) for part in ("valid", "test")]
    assert found == pytest.approx(shares, rel=0.03)


@pytest.mark.parametrize("shares", [(-0.1, 0.1), (0.5, 0.5), (10, 10), (float("nan"), 0.1)])
def test_bad_shares_are_refused(shares):
    with pytest.raises(UserError, match="valid_share and test_share"):
        split.split_graph(load_graph(random_facts(50)).merged(), 0, *shares)


@pytest.mark.parametrize("most", [20_000, 20])
def test_inverses_and_duplicates_stay_together(monkeypatch, labelled, most):
    monkeypatch.setattr(split, "MOST", most)
    pairs = [(h, t) for h, _, t in random_facts(600)]
    facts = [fact for h, t in pairs for fact in [(h, "parent", t), (t, "child", h), (h, "mother", t)]]
    graph = load_graph(facts)
    parts = [{frozenset([h, t]) for h, _, t in labelled(graph, part)} for part in graph.splits.values()]
    assert sum(map(len, parts)) == len(set.union(*parts))
    assert len(graph.splits["test"]) == pytest.approx(min(most, len(graph.known()) / 10), rel=0.2)
    assert graph.trained_entities().all()


def test_a_sparse_graph_gives_what_it_can_and_says_why(labelled, log):
    star = [("hub", "r", f"leaf {n}") for n in range(100)]
    extra = [("leaf 1", "r", "leaf 2")]
    graph = load_graph(star + extra)
    assert 1 <= len(graph.known()) - len(graph.train) <= 2
    assert "small or sparse" in log.text
    graph = load_graph(star)
    assert labelled(graph, graph.train) == set(star)


def test_false_triples_go_to_valid_and_test():
    graph = load_graph([(*fact, 1 if n % 5 else -1) for n, fact in enumerate(random_facts(500)[:400])])
    valid, test = (np.bincount(graph.false[part][:, 1]) for part in ("valid", "test"))
    assert (valid + test).sum() == 80
    assert abs(valid - test).max() <= 1
    assert len(graph.known()) == 320


ENTITY = st.integers(0, 14).map("e{}".format)
FACTS = st.sets(st.tuples(ENTITY, st.sampled_from("pqr"), ENTITY), min_size=1, max_size=60)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(FACTS, st.integers(0, 99))
def test_any_graph_is_partitioned_and_train_keeps_every_label(facts, seed):
    graph = load_graph(facts, columns=ORDER, seed=seed)
    home = {tuple(triple): part for part, triples in graph.splits.items() for triple in triples}
    assert len(home) == len(graph.known()) == len(facts)
    assert graph.trained_entities().all()
    assert graph.trained_relations().all()
    assert all(home.get((t, r, h), part) == part for (h, r, t), part in home.items())
    assert graph.train.tolist() == sorted(graph.train.tolist(), key=lambda row: (row[1], row[0], row[2]))


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.integers(0, 999))
def test_a_split_falls_short_only_if_no_triple_can_leave(seed):
    parents = np.random.default_rng(seed).integers(6, size=60)
    facts = [(f"e{n}", "r", f"e{min(parent, n - 1)}") for n, parent in enumerate(parents) if n]
    graph = load_graph(facts, seed=seed)
    degree = collections.Counter(graph.train[:, [0, 2]].ravel())
    assert len(graph.train) > 0.8 * len(facts) + 1
    assert all(min(degree[head], degree[tail]) == 1 for head, _, tail in graph.train)
