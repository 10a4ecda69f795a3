"""Validation and test triples for a graph that comes without them."""

import dataclasses

import numpy as np

from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, pack, ranks, representatives
from stranse_jax.graph.leakage import families, overlaps
from stranse_jax.progress import log

SHARE = 0.1
MOST = 20_000
_ALIKE = 0.5
_POOL = 10
_VALID, _TEST = 1, 2


def split_graph(graph: Graph, seed: int) -> Graph:
    """Holds out `SHARE` of train for valid and as much for test, or `MOST` triples each if that is less.

    Triples that give one another away stay together, each relation gives its part, and train keeps every
    entity and relation. False triples are dealt to valid and test.
    """
    rng = np.random.default_rng(seed % 2**64)
    triples = graph.train
    wanted = min(round(2 * SHARE * len(triples)), 2 * MOST)
    pool = _pool(triples, len(graph.entities), _POOL * wanted, rng)
    groups = _groups(triples[pool], len(graph.relations), rng)
    relations = triples[pool, RELATION][representatives(groups)]
    spare = _spare(triples, pool, groups, len(graph.entities))
    held = _chosen(spare, relations, np.bincount(groups), wanted)
    side = np.zeros(len(relations), np.int8)
    side[held] = _dealt(relations[held])
    sides = np.zeros(len(triples), np.int8)
    sides[pool] = side[groups]
    splits = {
        "train": triples[sides == 0],
        "valid": triples[sides == _VALID],
        "test": triples[sides == _TEST],
    }
    _report(len(triples) - len(splits["train"]), wanted, seed)
    return dataclasses.replace(graph, splits=splits, false=_split_false(graph, rng))


def _pool(triples: np.ndarray, n_entities: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` rows to choose from, whole pairs of entities, so that a huge graph costs little."""
    salt = rng.random(n_entities, np.float32)
    return np.flatnonzero((salt[triples[:, HEAD]] + salt[triples[:, TAIL]]) % 1 < size / len(triples))


def _groups(triples: np.ndarray, n_relations: int, rng: np.random.Generator) -> np.ndarray:
    """Each triple's group: those on one pair of entities, either way round, in one relation or in alike ones.

    The groups are numbered in random order.
    """
    family = families(overlaps(triples, n_relations, _ALIKE), n_relations)
    heads, tails = triples[:, HEAD], triples[:, TAIL]
    groups = ranks(pack(np.minimum(heads, tails), np.maximum(heads, tails), family[triples[:, RELATION]]))
    return rng.permutation(groups.max(initial=-1) + 1)[groups]


def _spare(triples: np.ndarray, pool: np.ndarray, groups: np.ndarray, n_entities: int) -> np.ndarray:
    """Groups that can all leave train without taking away an entity or a relation. No other can join them.

    In each round, a group that is the only one left for something stays for good. Whatever is not yet safe
    then keeps its highest group for another round, and all other groups are spare.
    """
    shift = np.array([0, n_entities, 0])
    safe = np.zeros(n_entities + triples[:, RELATION].max() + 1, bool)
    outside = np.delete(triples, pool, axis=0)
    for column in HEAD, RELATION, TAIL:
        safe[outside[:, column] + shift[column]] = True
    needs, owners = (triples[pool] + shift).ravel(), np.repeat(groups, 3)
    spare = np.zeros(groups.max(initial=-1) + 1, bool)
    while len(owners):
        lowest, highest = np.full(len(safe), len(spare)), np.full(len(safe), -1)
        np.minimum.at(lowest, needs, owners)
        np.maximum.at(highest, needs, owners)
        stays = np.isin(owners, highest[(lowest == highest) & ~safe])
        safe[needs[stays]] = True
        waits = np.isin(owners, highest[~safe])
        spare[owners[~stays & ~waits]] = True
        needs, owners = needs[waits], owners[waits]
    return np.flatnonzero(spare)


def _chosen(spare: np.ndarray, relations: np.ndarray, sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Spare groups with about `wanted` triples, an equal share from each relation.

    Where some relations cannot give their share, the others give more, up to half of their triples.
    """
    spare = spare[np.argsort(relations[spare], kind="stable")]
    own, size = relations[spare], sizes[spare]
    before = np.cumsum(size) - size
    before -= before[np.searchsorted(own, own)]
    share = (before + size / 2) / np.bincount(relations, sizes)[own]
    order = np.lexsort([spare, share])
    enough = np.cumsum(size[order]) - size[order] / 2 > wanted
    return spare[order[(share[order] <= 0.5) & ~enough]]


def _dealt(relations: np.ndarray) -> np.ndarray:
    """Test and valid in turn, through one relation after another."""
    sides = np.full(len(relations), _TEST)
    sides[np.argsort(relations, kind="stable")[1::2]] = _VALID
    return sides


def _split_false(graph: Graph, rng: np.random.Generator) -> dict[str, np.ndarray]:
    false = graph.false.get("train", NO_TRIPLES)
    order = rng.permutation(len(false))
    sides = np.empty(len(false), np.int8)
    sides[order] = _dealt(false[order, RELATION])
    parts = {"valid": false[sides == _VALID], "test": false[sides == _TEST]}
    return {split: part for split, part in parts.items() if len(part)}


def _report(held: int, wanted: int, seed: int) -> None:
    done = f"Held out {held:,} triples for valid and test, by relation, with seed {seed}"
    if not wanted:
        log.warning("%s: the graph is too small to spare any", done)
    elif held < 0.9 * wanted:
        reason = "train must keep every entity and half of every relation, and reverse pairs stay together"
        log.warning("%s, not %s: the graph is small or sparse, and %s", done, f"{wanted:,}", reason)
    else:
        log.info("%s%s", done, ", which is the most for any graph" if wanted == 2 * MOST else "")
