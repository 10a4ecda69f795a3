"""What train says about one type of query as a whole: who asks it, and what kind of entity answers it."""

from typing import NamedTuple

import numpy as np

from stranse_jax.graph.keys import spread
from stranse_jax.rules.index import Index

_SAMPLE = 1024
_TYPES_PER_ENTITY = 128
_POPULAR = 64


class Profile(NamedTuple):
    """Of the queries (?, r, ?) in one direction.

    Attributes:
        link_type: r.
        spans: [entities, 3]: each entity's first link of type r, the one past its last, and how many links
            of type r lead to it.
        askers, answerers: [types, 2]: of the entities that have a link of each type, the share that has a
            link of type r, or that one leads to; and how many such links they have for each of that type.
        popular: The most frequent answers.
        statistics: The number of facts, the answers per anchor, the anchors per answer, and the share of
            facts whose answer answers no other anchor.
    """

    link_type: int
    spans: np.ndarray
    askers: np.ndarray
    answerers: np.ndarray
    popular: np.ndarray
    statistics: np.ndarray


def profile_of(index: Index, link_type: int) -> Profile:
    forward, backward = index.groups_of_type(link_type), index.groups_of_type(index.reverse(link_type))
    spans, uses = np.zeros((index.entities, 3), np.int32), index.sizes(backward)
    spans[index.sources[forward], 0] = index.link_starts[forward]
    spans[index.sources[forward], 1] = index.link_starts[forward + 1]
    spans[index.sources[backward], 2] = uses
    facts = int(uses.sum())
    statistics = (
        facts,
        facts / max(len(forward), 1),
        facts / max(len(backward), 1),
        np.sum(uses == 1) / (facts + 1),
    )
    popular = index.sources[backward[np.argsort(-uses, kind="stable")[:_POPULAR]]]
    kinds = type_rules(index, forward), type_rules(index, backward)
    return Profile(link_type, spans, *kinds, popular, np.array(statistics, np.float32))


def type_rules(index: Index, groups: np.ndarray) -> np.ndarray:
    """`r(X, ·) ← t(X, ·)` for every type t, from a sample of the groups of type r."""
    step = max(-(-len(groups) // _SAMPLE), 1)
    groups = groups[::step]
    first, past = (index.group_starts[index.sources[groups] + end] for end in (0, 1))
    owners, others = spread(first, np.minimum(past - first, _TYPES_PER_ENTITY))
    types, which, both = np.unique(index.types[others], return_inverse=True, return_counts=True)
    holders = index.type_starts[types + 1] - index.type_starts[types]
    ratios = np.bincount(which, index.sizes(groups)[owners]) / np.bincount(which, index.sizes(others))
    rules = np.zeros((2 * index.relations, 2), np.float32)
    rules[types, 0], rules[types, 1] = np.minimum(both * step / (holders + 1), 1), ratios
    return rules
