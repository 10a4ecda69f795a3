"""What the network learns from: a sample of each shortlist, with the held-out facts on it marked."""

from typing import NamedTuple

import numpy as np

from stranse_jax import tiling
from stranse_jax.graph.keys import find, pair_keys
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.features import EMBEDDING_PLACE, FEATURES, RULE_PLACE
from stranse_jax.rules.profiles import type_rules
from stranse_jax.rules.queries import Queries
from stranse_jax.rules.shortlists import Shortlister, Shortlists

SAMPLED = 32
"""The candidates that are kept of a list."""

_EMPTY_SHARE = 0.2
_UNIFORM = 0.05


class Examples(NamedTuple):
    """A row for each query.

    Attributes:
        features: [queries, SAMPLED, FEATURES].
        context: [queries, FEATURES], the largest of each over the whole list.
        relations: The query's type, and later its row in the network's table.
        true: [queries, SAMPLED], whether a candidate is a held-out fact.
        weights: The same shape: how many of the list's candidates it stands for.
        represents: How many of all possible queries this one stands for.
    """

    features: np.ndarray
    context: np.ndarray
    relations: np.ndarray
    true: np.ndarray
    weights: np.ndarray
    represents: np.ndarray


def collect(shortlister: Shortlister, held: np.ndarray, seed: int) -> list[Examples]:
    """The queries that facts held out of the shortlister's graph answer, and some that none answers."""
    book, entities = shortlister.book, shortlister.book.index.entities
    queries = Queries.of(book, held)
    types, anchors, represents = _empty_queries(book, queries, np.random.default_rng(seed))
    types, anchors = np.append(queries.types, types), np.append(queries.anchors, anchors)
    represents = np.append(np.ones(len(queries.types)), represents)
    owners = np.repeat(np.arange(len(queries.types)), np.diff(queries.starts))
    facts = np.sort(pair_keys(owners, queries.answers, entities))

    def use(lists: Shortlists) -> Examples:
        rows, listed = lists.rows, lists.candidates >= 0
        true = find(facts, pair_keys(rows[:, None], lists.candidates, entities))[1] & listed
        rng = np.random.default_rng([seed, rows[0]])
        return sampled(lists.features, listed, true, types[rows], represents[rows], rng)

    return list(shortlister.map(use, types, anchors))


def joined(parts: list[Examples]) -> Examples:
    features, context = (np.zeros((0, *x, len(FEATURES)), np.float16) for x in ([SAMPLED], []))
    lists = (np.zeros((0, SAMPLED), kind) for kind in (bool, np.float32))
    none = (features, context, np.zeros(0, np.int32), *lists, np.zeros(0, np.float32))
    return Examples(*map(np.concatenate, zip(none, *parts, strict=True)))


def _empty_queries(
    book: RuleBook, answered: Queries, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Types and anchors of queries with nothing missing, and how many of all such queries each stands for.

    Most anchors are of the wrong kind for a relation, and teach little. So they are drawn by how often their
    types of link go with the relation's, and weighted by the inverse of that chance.
    """
    index, trained, found = book.index, np.flatnonzero(book.trained), []
    holders = np.diff(index.type_starts)
    for link_type, rows in tiling.groups(answered.types):
        expected = _EMPTY_SHARE * len(rows)
        count = int(expected + rng.random())
        appeal = (
            type_rules(index, index.groups_of_type(link_type))[:, 0].astype(float) if count else holders * 0
        )
        if total := appeal @ holders:
            types = rng.choice(len(holders), count, p=appeal * holders / total)
            anchors = index.sources[index.by_type[index.type_starts[types] + rng.integers(holders[types])]]
            anchors = np.where(rng.random(count) < _UNIFORM, rng.choice(trained, count), anchors)
            anchors = anchors[~np.isin(anchors, answered.anchors[rows])]
            owners, groups = index.groups_of(anchors)
            chances = np.bincount(owners, appeal[index.types[groups]], len(anchors)) / total
            chances = (1 - _UNIFORM) * chances + _UNIFORM / len(trained)
            found.append(np.stack([np.full(len(anchors), link_type), anchors, 1 / (expected * chances)]))
    types, anchors, represents = np.concatenate([np.zeros((3, 0)), *found], axis=1)
    return types.astype(np.int32), anchors.astype(np.int32), represents


def sampled(
    features: np.ndarray,
    listed: np.ndarray,
    true: np.ndarray,
    types: np.ndarray,
    represents: np.ndarray,
    rng: np.random.Generator,
) -> Examples:
    """Keeps true candidates and favours close rivals, by priority sampling (Duffield et al., 2007)."""
    places = np.exp(
        np.minimum(features[..., EMBEDDING_PLACE], features[..., RULE_PLACE] + 0.5), dtype=np.float32
    )
    rival, answer = 1 / (places + 2) + 1 / 128, 4 / np.maximum(true.sum(axis=1, keepdims=True), 1)
    chances = np.where(true, answer, rival) * listed
    priorities = chances / (1 - rng.random(chances.shape))
    order = np.argpartition(-priorities, SAMPLED, axis=1)
    queries, kept = np.arange(len(order))[:, None], order[:, :SAMPLED]
    threshold, chances = priorities[queries, order[:, SAMPLED, None]], chances[queries, kept]
    weights = np.maximum(threshold / np.maximum(chances, 1e-9), 1) * (chances > 0)
    return Examples(
        features[queries, kept].astype(np.float16),
        features.max(axis=1).astype(np.float16),
        types.astype(np.int32),
        true[queries, kept],
        weights.astype(np.float32),
        represents.astype(np.float32),
    )
