"""Walks and rule counts against a brute force."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stranse_jax.rules import index as indexing
from stranse_jax.rules import paths, walks
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.discovery import discover

ENTITIES, RELATIONS = 7, 2
entities, types = st.integers(0, ENTITIES - 1), st.integers(0, 2 * RELATIONS - 1)
graphs = st.sets(st.tuples(entities, st.integers(0, RELATIONS - 1), entities), min_size=6, max_size=20)
EVERY_PATH = [path for length in (1, 2, 3) for path in itertools.product(range(2 * RELATIONS), repeat=length)]


def links_of(triples):
    return set(triples) | {(t, r + RELATIONS, h) for h, r, t in triples}


def index_of(triples):
    return indexing.build(np.array(sorted(triples), np.int32), ENTITIES, RELATIONS)


def pairs_along(links, path):
    found = [(entity,) for entity in range(ENTITIES)]
    for step in path:
        found = [
            (*walk, t) for walk in found for h, r, t in links if (h, r) == (walk[-1], step) and t not in walk
        ]
    return {(walk[0], walk[-1]) for walk in found}


@given(graphs)
def test_the_index_holds_every_link_and_its_reverse(triples):
    index = index_of(triples)
    groups = np.repeat(np.arange(len(index.sources)), np.diff(index.link_starts))
    links = list(zip(index.sources[groups], index.types[groups], index.targets, strict=True))
    assert links == sorted(links_of(triples))
    for (source, link_type, target), back in zip(links, index.back, strict=True):
        assert (index.sources[back], index.types[back]) == (target, index.reverse(link_type))
        assert index.fact(source, link_type, target) in triples
        assert target in index.neighbours(source, link_type)


@given(graphs, types)
def test_counts_are_those_of_a_brute_force(triples, link_type):
    links, tree = links_of(triples), walks.tree_of(EVERY_PATH, (1000,))
    counts = paths.count(index_of(triples), tree, link_type, np.arange(ENTITIES, dtype=np.int32), 10**6)
    true = {(h, t) for h, r, t in links if r == link_type}
    linked = {(h, t) for h, r, t in links if r != link_type}
    for node in range(1, len(counts)):
        pairs = set() if tree.path(node) == (link_type,) else pairs_along(links, tree.path(node))
        expected = [[len(some), len(some & true)] for some in (pairs - linked, pairs & linked)]
        assert counts[node][:, [paths.CASES, paths.SUPPORT]].tolist() == expected


@given(graphs, types)
def test_discovery_finds_the_paths_that_explain_two_facts(triples, link_type):
    links, index = links_of(triples), index_of(triples)
    true = {(h, t) for h, r, t in links if r == link_type}
    numbers = np.flatnonzero(index.types[index.back] == index.reverse(link_type))
    expected = {path for path in EVERY_PATH if len(pairs_along(links, path) & true) >= 2} - {(link_type,)}
    assert set(discover(index, numbers, 3, 1000)) == expected


def test_the_work_at_a_hub_is_bounded():
    leaves = np.arange(1, 100_001, dtype=np.int32)
    star = np.concatenate([np.stack([leaves, 0 * leaves + r, 0 * leaves], axis=1) for r in range(RELATIONS)])
    index, tree = indexing.build(star, len(leaves) + 1, RELATIONS), walks.tree_of(EVERY_PATH, (10**6,))
    room = walks.room_for(tree)
    for anchor in 0, 1:
        walks.follow(index, tree, anchor, room)
        assert 1 < room.starts[-1] <= walks.MOST_STEPS


def test_saved_rules_are_the_mined_ones(lawful):
    mined = RuleBook.of(lawful)
    saved = RuleBook(lawful.train, len(lawful.entities), len(lawful.relations), mined.arrays())
    for link_type in range(2 * len(lawful.relations)):
        np.testing.assert_equal(saved.rules(link_type), mined.rules(link_type))
