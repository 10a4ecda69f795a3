"""Path rules, `r(X, Y) ← p₁(X, A), …, pₙ(·, Y)`, and how often each is right on train."""

from typing import NamedTuple

import numpy as np

from stranse_jax.graph.keys import spread
from stranse_jax.rules.discovery import discover
from stranse_jax.rules.index import Index
from stranse_jax.rules.kernels import helper, kernel
from stranse_jax.rules.walks import Tree, Walks, follow, room_for, tree_of

CASES, SUPPORT, WEIGHT, RIGHT_WEIGHT = range(4)
"""The pairs that a path joins, those of them that have the relation, and the same two by walks' weights."""

KNOWN, LINKED = 1, 2
"""Marks on an entity: it answers the query in train; a link of another type joins it to the anchor."""

DOUBT = 5
"""Wrong cases that are added to a rule's count, so that few cases give little confidence."""

_SEARCHED_FACTS = 256
_COUNTED_FACTS = 400
_COUNTED_WALKS = 10**9
_MOST_PATHS = 300
_WALK_LIMITS = (4096, 1024, 256)


class PathRules(NamedTuple):
    """The rules for one type of query.

    Attributes:
        counts: [nodes, 2, 4]: for pairs without and with another direct link, `CASES` to `RIGHT_WEIGHT`.
    """

    tree: Tree
    counts: np.ndarray

    def confidences(self, direct_links: bool = True) -> np.ndarray:
        """[nodes, 2, 2]: for such pairs, the share of cases that are right, and the same by weight.

        Without `direct_links`, both kinds of pair get the same, and rules of one step get none.
        """
        doubt, pooled = np.array([DOUBT, 1], np.float32), self.counts.sum(axis=1, keepdims=True)
        overall = pooled[..., 1::2] / (pooled[..., ::2] + doubt)
        if not direct_links:
            return np.repeat(overall * (self.tree.parents > 0)[:, None, None], 2, axis=1)
        return (self.counts[..., 1::2] + overall * doubt / 4) / (self.counts[..., ::2] + doubt)


def mine(index: Index, link_type: int, longest: int) -> PathRules:
    """The best rules for a type, found and counted on even samples of its facts."""
    groups = index.groups_of_type(link_type)
    sizes = index.sizes(groups)
    owners, links = spread(index.link_starts[groups], sizes)
    order = np.random.default_rng(0).permutation(len(links))
    tree = tree_of(discover(index, links[order[:_SEARCHED_FACTS]], longest, _MOST_PATHS), _WALK_LIMITS)
    owners = owners[order]
    firsts = np.sort(np.unique(owners, return_index=True)[1])
    anchors = index.sources[groups[owners[firsts[:_COUNTED_FACTS]]]]
    return PathRules(tree, count(index, tree, link_type, anchors, _COUNTED_WALKS))


def count(index: Index, tree: Tree, link_type: int, anchors: np.ndarray, most_walks: int) -> np.ndarray:
    """`PathRules.counts` over these anchors, or as many as `most_walks` allows.

    The path that is the relation itself gets none.
    """
    counts = np.zeros((len(tree.parents), 2, 4), np.float32)
    marks, seen = np.zeros(index.entities, np.int8), np.zeros(index.entities, np.int64)
    _count(index, tree, link_type, anchors, most_walks, room_for(tree), marks, seen, counts)
    counts[(tree.parents == 0) & (tree.types == link_type)] = 0
    return counts


@helper
def mark_neighbours(index: Index, anchor: int, link_type: int, marks: np.ndarray, on: bool) -> None:
    """Sets `KNOWN` and `LINKED`, or clears all marks of the anchor's neighbours."""
    for group in range(index.group_starts[anchor], index.group_starts[anchor + 1]):
        mark = KNOWN if index.types[group] == link_type else LINKED
        for link in range(index.link_starts[group], index.link_starts[group + 1]):
            marks[index.targets[link]] = marks[index.targets[link]] | mark if on else 0


@kernel
def _count(
    index: Index,
    tree: Tree,
    link_type: int,
    anchors: np.ndarray,
    most_walks: int,
    walks: Walks,
    marks: np.ndarray,
    seen: np.ndarray,
    counts: np.ndarray,
) -> None:
    turn = 0
    for number in range(len(anchors)):
        if most_walks <= 0:
            break
        anchor = np.int64(anchors[number])
        follow(index, tree, anchor, walks)
        most_walks -= walks.starts[len(tree.parents)]
        for on in True, False:
            mark_neighbours(index, anchor, link_type, marks, on)
            for node in range(1, len(tree.parents) * on):
                turn += 1
                for walk in range(walks.starts[node], walks.starts[node + 1]):
                    end = walks.ends[walk]
                    linked, right, is_new = marks[end] // LINKED, marks[end] & KNOWN, seen[end] != turn
                    seen[end] = turn
                    counts[node, linked, CASES] += is_new
                    counts[node, linked, SUPPORT] += is_new * right
                    counts[node, linked, WEIGHT] += walks.weights[walk]
                    counts[node, linked, RIGHT_WEIGHT] += walks.weights[walk] * right
