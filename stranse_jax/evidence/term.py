"""Graph evidence for a trained model: asked for a relation, its anchors and a block of candidates."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evidence import weights
from stranse_jax.evidence.weights import LinkFeatures
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import find, find_distinct, pair_keys
from stranse_jax.graph.links import Links
from stranse_jax.parallel import compiling, tables
from stranse_jax.scorers.base import Params, Row

if TYPE_CHECKING:
    from stranse_jax.evidence.paths import Paths

_LEAST_CAPACITY = 4096
_POWER = 6
"""A pair's paths count by this norm of their values: about the best of them, and a little more for others."""


class Evidence:
    """It knows the training triples and nothing else of the graph, so no held-out triple can move a score."""

    def __init__(self, train: np.ndarray, entities: int, relations: int) -> None:
        self._graph = train, entities, relations

    @functools.cached_property
    def links(self) -> Links:
        return Links(*self._graph)

    @functools.cached_property
    def paths(self) -> "Paths":
        from stranse_jax.evidence.paths import Paths

        return Paths(self.links)

    def block(
        self, params: Params, relation: int, side: Side, anchors: np.ndarray, block: np.ndarray, size: int
    ) -> Array:
        """[anchors, size]: the evidence for sorted candidates, and anything in the columns past them."""
        links, paths = None, None
        if weights.LINKS in params["relation"]:
            rows, numbers = self.links.around(anchors)
            columns, present = find_distinct(block, self.links.targets[numbers])
            links = self._link_features(
                (rows * size + columns)[present], numbers[present], relation, side, len(anchors) * size
            )
        if (found := self._follow(params, relation, side, anchors)) is not None:
            paths, (rows, entities, values) = np.zeros((len(anchors), size), np.float32), found
            columns, present = find_distinct(block, entities)
            paths[rows[present], columns[present]] = values[present]
        return self._total(
            params, relation, side, anchors, tiling.pad(block, size, block[0])[None], links, paths
        )

    def pairs(
        self, params: Params, relation: int, anchors: np.ndarray, answers: np.ndarray, side: Side = Side.TAIL
    ) -> np.ndarray:
        """The evidence for one answer to each of some queries of one relation."""
        capacity = _capacity(len(anchors))
        links, paths = None, np.zeros(capacity, np.float32)
        if weights.LINKS in params["relation"]:
            links = self._link_features(*self.links.between(anchors, answers), relation, side, capacity)
        distinct, places = np.unique(anchors, return_inverse=True)
        if (found := self._follow(params, relation, side, distinct)) is not None and len(found[0]):
            keys = pair_keys(found[0], found[1], self._graph[1])
            order = np.argsort(keys)
            columns, present = find(keys[order], places * self._graph[1] + answers)
            paths[: len(anchors)] = found[2][order].take(columns, mode="clip") * present
        ends = (tiling.pad(anchors, capacity, 0), tiling.pad(answers, capacity, 0)[:, None])
        return np.asarray(self._total(params, relation, side, *ends, links, paths[:, None]))[
            : len(anchors), 0
        ]

    def _total(self, params: Params, relation: int, side: Side, *pairs: Any) -> Array:
        """A reciprocal model has the weights for head queries in the rows of the inverse relations."""
        if side == Side.HEAD and tables.length(params["relation"]) > self._graph[2]:
            side, relation = Side.TAIL, relation + self._graph[2]
        return _total(side, params["relation"], relation, *pairs)

    def _link_features(
        self, places: np.ndarray, numbers: np.ndarray, relation: int, side: Side, padding: int
    ) -> LinkFeatures:
        types, kept = weights.counted(self.links, numbers, relation, side == Side.TAIL)
        capacity = _capacity(int(kept.sum()))
        links = LinkFeatures(np.full(capacity, padding, np.int32), np.zeros(capacity, np.int32))
        links.places[: kept.sum()], links.types[: kept.sum()] = places[kept], types[kept]
        return links

    def _follow(
        self, params: Params, relation: int, side: Side, anchors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The evidence of paths, if they have a weight: positions among the anchors, entities and values."""
        if not (weight := float(params.get("shared", {}).get(weights.PATH_WEIGHT, 0))):
            return None
        steps, values = (
            np.asarray(params["relation"][name])[relation]
            for name in (weights.PATH_STEPS, weights.PATH_VALUES)
        )
        steps, values = steps[values > 0].astype(np.int32), values[values > 0] ** _POWER
        walked = self.paths.follow(anchors, steps if side == Side.TAIL else self.paths.reverse(steps), values)
        if walked is None:
            return None
        found = walked.tocoo()
        away = anchors[found.row] != found.col
        return found.row, found.col, weight * found.data ** (1 / _POWER) * away


def _capacity(count: int) -> int:
    """Sizes come in few steps, since each compiles."""
    capacity = _LEAST_CAPACITY
    while capacity < count:
        capacity *= 8
    return capacity


@functools.partial(compiling.jit, options=compiling.ONE_THREAD, static_argnums=0)
def _total(
    side: Side,
    held: Row,
    relation: Array,
    anchors: Array,
    candidates: Array,
    links: LinkFeatures | None,
    paths: Array | None,
) -> Array:
    total = weights.learnt(tables.take(held, relation), side, anchors, candidates, links)
    return total if paths is None else total + paths
