"""Walks from an anchor along a tree of paths, with bounded work.

A path is a sequence of link types. A walk follows one through the graph and visits no entity twice, so a walk
from a fact's head to its tail can use that fact only by being that fact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stranse_jax.rules.index import Index, links
from stranse_jax.rules.kernels import inlined, kernel

Path = tuple[int, ...]

MOST_STEPS = 1 << 15
"""The work for one anchor: the walks that are made, and the look-ups that make none."""

_SMALL_GROUP = 4


class Tree(NamedTuple):
    """Paths that share their beginnings. Node 0 is the empty path, and a parent comes before its children.

    Attributes:
        parents: Each path without its last step.
        types: That step.
        limits: The most walks that one anchor gets along the path.
    """

    parents: np.ndarray
    types: np.ndarray
    limits: np.ndarray

    def path(self, node: int) -> Path:
        return (*self.path(self.parents[node]), int(self.types[node])) if node else ()


class Walks(NamedTuple):
    """Room for the walks from one anchor. Walk 0 stands at the anchor.

    Attributes:
        starts: The first walk along each node of the tree, and then the total.
        ends: The entity that each walk has reached.
        previous: The walk that it extends by one step.
        weights: The chance that a walker who picks evenly within each group takes this walk.
    """

    starts: np.ndarray
    ends: np.ndarray
    previous: np.ndarray
    weights: np.ndarray

    def entities(self, walk: int) -> list[int]:
        """Those that a walk visits, from the anchor on."""
        return [*(self.entities(self.previous[walk]) if walk else []), int(self.ends[walk])]


def tree_of(paths: Iterable[Path], limits: tuple[int, ...]) -> Tree:
    """The paths with all their beginnings, in order. `limits` go by length, and the last holds from there on.

    >>> tree_of([(7, 2), (7, 3)], (9, 5)).parents.tolist()
    [0, 0, 1, 1]
    """
    nodes: dict[Path, int] = {(): 0}
    for path in paths:
        for length in range(1, len(path) + 1):
            nodes.setdefault(path[:length], len(nodes))
    rows = [(nodes[path[:-1]], path[-1], limits[min(len(path), len(limits)) - 1]) for path in nodes if path]
    return Tree(*np.array([(0, 0, 1), *rows], np.int32).T.copy())


def room_for(tree: Tree) -> Walks:
    sizes = len(tree.parents) + 1, MOST_STEPS, MOST_STEPS
    return Walks._make([*(np.empty(size, np.int32) for size in sizes), np.empty(MOST_STEPS, np.float32)])


@inlined
def visits(walks: Walks, walk: int, entity: int) -> bool:
    while walk >= 0 and walks.ends[walk] != entity:
        walk = walks.previous[walk]
    return walk >= 0


@kernel
def follow(index: Index, tree: Tree, anchor: int, walks: Walks) -> None:
    """Fills `walks`, node by node until the work is spent.

    After the first step, a walk passes over a group that would take far more than its share of a path's
    limit: such a group leads through a hub, and says little about any one of its targets.
    """
    walks.starts[0], walks.ends[0], walks.previous[0], walks.weights[0] = 0, anchor, -1, 1.0
    count, steps = 1, 1
    for node in range(1, len(tree.parents)):
        walks.starts[node] = count
        parent, limit = tree.parents[node], tree.limits[node]
        first, past = walks.starts[parent], walks.starts[parent + 1]
        if first == past:
            continue
        largest = max(_SMALL_GROUP * limit // (past - first + _SMALL_GROUP - 1), _SMALL_GROUP)
        for walk in range(first, past):
            room = min(walks.starts[node] + limit - count, MOST_STEPS - steps)
            if room <= 0:
                break
            low, high = links(index, walks.ends[walk], tree.types[node])
            if low == high or (parent and high - low > largest):
                steps += 1
                continue
            weight = walks.weights[walk] / (high - low)
            for link in range(low, min(high, low + room)):
                steps += 1
                if not visits(walks, walk, index.targets[link]):
                    walks.ends[count], walks.previous[count] = index.targets[link], walk
                    walks.weights[count] = weight
                    count += 1
    walks.starts[len(tree.parents)] = count
