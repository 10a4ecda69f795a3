"""Validation and test triples for a graph that comes without them.

Each triple draws a number between 0 and 1 from a hash of its labels. Within a relation, test takes the lowest
draws and valid the highest. A triple's draw does not depend on the rest of the file, so a longer file keeps
most of the split.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.hashing import hash_labels, mix
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, distinct, pack, pair_keys, ranks, representatives
from stranse_jax.graph.leakage import families, overlaps
from stranse_jax.graph.spelling import canonical
from stranse_jax.progress import log

SHARE = 0.1
MOST = 20_000
"""The most triples that a share of `SHARE` holds out. Other shares are capped in proportion."""

_ALIKE = 0.5
_POOL = 10
_TRAIN, _VALID, _TEST = range(len(SPLITS))


class Shares(NamedTuple):
    """What decides a split."""

    seed: int
    valid: float
    test: float

    @property
    def by_side(self) -> dict[int, float]:
        return {_VALID: self.valid, _TEST: self.test}


def check_shares(valid_share: float, test_share: float) -> None:
    """Refuses shares that are negative or leave nothing to train on."""
    if not (valid_share >= 0 and test_share >= 0 and valid_share + test_share < 1):
        raise UserError(
            "valid_share and test_share must be 0 or more and add up to less than 1, "
            f"not {valid_share} and {test_share}"
        )


def split_graph(graph: Graph, seed: int, valid_share: float = SHARE, test_share: float = SHARE) -> Graph:
    """Holds out these shares of train, or of 200,000 triples if train has more, for valid and test.

    Triples that give one another away stay together, each relation gives the same share, and train keeps
    every entity and relation. False triples are dealt to valid and test.
    """
    check_shares(valid_share, test_share)
    if not valid_share + test_share:
        return graph
    triples, shares = graph.train, {_VALID: valid_share, _TEST: test_share}
    wanted = {side: round(share * min(len(triples), MOST / SHARE)) for side, share in shares.items()}
    entity_hashes, relation_hashes = _hashes(graph, seed)

    pool = _pool(triples, entity_hashes, _POOL * sum(wanted.values()))
    groups, draws = _groups(triples[pool], triples[pool], entity_hashes, relation_hashes, shares)
    relations = np.full(len(draws), len(graph.relations))
    np.minimum.at(relations, groups, triples[pool, RELATION])
    sizes = np.bincount(groups)
    spare = _spare(triples, pool, groups, len(graph.entities))
    side, portion = _queued(relations[spare], draws[spare], sizes[spare], shares)
    portion /= np.bincount(relations, sizes)[relations[spare]]

    group_sides = np.full(len(draws), _TRAIN, np.int8)
    for each, count in wanted.items():
        # Where some relations cannot give their share, the others give more, up to half of their triples.
        queue = np.flatnonzero((side == each) & (portion <= max(0.5, valid_share + test_share)))
        queue = spare[queue[np.argsort(portion[queue], kind="stable")]]
        group_sides[queue[np.cumsum(sizes[queue]) - sizes[queue] / 2 <= count]] = each
    sides = np.full(len(triples), _TRAIN, np.int8)
    sides[pool] = group_sides[groups]

    splits = {split: triples[sides == each] for each, split in enumerate(SPLITS)}
    _report(len(triples) - len(splits["train"]), sum(wanted.values()), len(triples) > MOST / SHARE, seed)
    false = split_false(graph, graph.false.get("train", NO_TRIPLES), Shares(seed, valid_share, test_share))
    return dataclasses.replace(graph, splits=splits, false=false)


def split_additions(graph: Graph, added: np.ndarray, shares: Shares) -> Graph:
    """The graph with more facts, of which these shares are held out, within the cap of `split_graph`.

    A fact that an old one gives away joins that one. Train gets a fact of each new entity and relation.
    """
    every = np.concatenate([*(graph.splits[split] for split in SPLITS), added])
    sizes = [*(len(graph.splits[split]) for split in SPLITS), len(added)]
    sides = np.repeat([_TRAIN, _VALID, _TEST, len(SPLITS)], sizes)
    if len(added) and shares.valid + shares.test:
        entity_hashes, relation_hashes = _hashes(graph, shares.seed)
        lower, higher = np.sort(every[:, [HEAD, TAIL]], axis=1).T
        pairs = pair_keys(lower, higher, len(graph.entities))
        near = np.flatnonzero(np.isin(pairs, pairs[-len(added) :]))
        pool = every[_pool(every, entity_hashes, 2 * _POOL * MOST)]
        groups, draws = _groups(every[near], pool, entity_hashes, relation_hashes, shares.by_side)
        group_sides = np.full(len(draws), len(SPLITS))
        np.minimum.at(group_sides, groups, sides[near])
        cap = min(MOST / SHARE / len(every), 1)
        is_drawn = (group_sides == len(SPLITS)) & (
            (draws < cap * shares.test) | (1 - draws < cap * shares.valid)
        )
        sides[near] = np.where(sides[near] == len(SPLITS), group_sides[groups], sides[near])
        trainable, leaving = np.flatnonzero(sides % len(SPLITS) == _TRAIN), is_drawn[groups]
        places = np.searchsorted(trainable, near[leaving])
        held = np.isin(groups, _spare(every[trainable], places, groups[leaving], len(graph.entities)))
        sides[near[held]] = np.where(draws[groups[held]] < cap * shares.test, _TEST, _VALID)
    splits = {split: distinct(every[sides % len(SPLITS) == side]) for side, split in enumerate(SPLITS)}
    return dataclasses.replace(graph, splits=splits)


def _hashes(graph: Graph, seed: int) -> tuple[np.ndarray, np.ndarray]:
    entities, relations = (hash_labels(canonical(x.labels), seed) for x in (graph.entities, graph.relations))
    return entities, relations


def _pool(triples: np.ndarray, entity_hashes: np.ndarray, size: int) -> np.ndarray:
    """About `size` rows to choose from, whole pairs of entities, so that a huge graph costs little."""
    short = entity_hashes.astype(np.uint32)
    return np.flatnonzero(short[triples[:, HEAD]] + short[triples[:, TAIL]] < 2**32 * size / len(triples))


def _draws(triples: np.ndarray, entity_hashes: np.ndarray, relation_hashes: np.ndarray) -> np.ndarray:
    """A number between 0 and 1 for each triple, which stays the same if head and tail are exchanged."""
    ends = entity_hashes[triples[:, HEAD]] + entity_hashes[triples[:, TAIL]]
    return mix(mix(ends) + relation_hashes[triples[:, RELATION]]) / 2.0**64


def _groups(
    triples: np.ndarray,
    pool: np.ndarray,
    entity_hashes: np.ndarray,
    relation_hashes: np.ndarray,
    shares: dict[int, float],
) -> tuple[np.ndarray, np.ndarray]:
    """Each triple's group, and each group's draw. The groups likeliest to be held out get the lowest numbers.

    A group is the triples on one pair of entities, either way round, in one relation or in relations that
    repeat or reverse each other among the triples of `pool`.
    """
    family = families(overlaps(pool, len(relation_hashes), _ALIKE), len(relation_hashes))
    family_hashes = np.zeros_like(relation_hashes)
    np.maximum.at(family_hashes, family, relation_hashes)
    heads, tails = triples[:, HEAD], triples[:, TAIL]
    groups = ranks(pack(np.minimum(heads, tails), np.maximum(heads, tails), family[triples[:, RELATION]]))
    draws = _draws(triples[representatives(groups)], entity_hashes, family_hashes[family])
    order = np.argsort(_nearer_end(draws, 1 - draws, draws, shares)[1], kind="stable")
    return np.argsort(order)[groups], draws[order]


def _spare(triples: np.ndarray, pool: np.ndarray, groups: np.ndarray, n_entities: int) -> np.ndarray:
    """A maximal set of groups that can leave train together without taking away an entity or a relation.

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


def _queued(
    relations: np.ndarray, draws: np.ndarray, sizes: np.ndarray, shares: dict[int, float]
) -> tuple[np.ndarray, np.ndarray]:
    """For each group of triples, its split, and how many of its relation's triples go out before it does."""
    order = np.lexsort([draws, relations])
    before = np.cumsum(sizes[order]) - sizes[order]
    below = np.empty(len(order))
    below[order] = before - before[np.searchsorted(relations[order], relations[order])] + sizes[order] / 2
    return _nearer_end(below, np.bincount(relations, sizes)[relations] - below, draws, shares)


def _nearer_end(
    below: np.ndarray, above: np.ndarray, draws: np.ndarray, shares: dict[int, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Test takes items from the low end and valid from the high one, each at the pace of its share.

    Given each item's distance from both ends, this is the split that reaches it first, and how much the two
    have taken by then. The draw settles a tie.
    """
    lead = above * shares[_TEST] - below * shares[_VALID]
    is_test = np.where(lead == 0, draws < 0.5, lead > 0)
    pace = np.where(is_test, shares[_TEST], shares[_VALID]) / sum(shares.values())
    return np.where(is_test, _TEST, _VALID), np.where(is_test, below, above) / pace


def split_false(graph: Graph, false: np.ndarray, shares: Shares) -> dict[str, np.ndarray]:
    """False triples, dealt to valid and test, or left in train if nothing is held out."""
    if not len(false) or not shares.valid + shares.test:
        return {"train": false} if len(false) else {}
    draws = _draws(false, *_hashes(graph, shares.seed))
    sides, _ = _queued(false[:, RELATION], draws, np.ones(len(false)), shares.by_side)
    return {SPLITS[side]: false[sides == side] for side in shares.by_side if side in sides}


def _report(held: int, wanted: int, is_capped: bool, seed: int) -> None:
    done = f"Held out {held:,} triples for valid and test, by relation, with split seed {seed}"
    if not wanted:
        log.warning("%s: the graph is too small to spare any", done)
    elif held < 0.9 * wanted:
        reason = "train must keep every entity and half of every relation, and reverse pairs stay together"
        log.warning("%s, not %s: the graph is small or sparse, and %s", done, f"{wanted:,}", reason)
    else:
        log.info("%s%s", done, ", which is the most for any graph" if is_capped else "")
