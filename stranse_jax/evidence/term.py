"""Graph evidence for a trained model: asked for a relation, its anchors and a block of candidates."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evidence import weights
from stranse_jax.evidence.weights import Fired
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import find, find_distinct, pair_keys
from stranse_jax.graph.links import Links
from stranse_jax.parallel import compiling, tables
from stranse_jax.scorers.base import Params, Row

if TYPE_CHECKING:
    from stranse_jax.evidence.paths import Paths

_LEAST_ROOM = 4096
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
        fired, paths = None, None
        if weights.LINKS in params["relation"]:
            rows, numbers = self.links.around(anchors)
            columns, present = find_distinct(block, self.links.targets[numbers])
            fired = self._fired(
                (rows * size + columns)[present], numbers[present], relation, side, len(anchors) * size
            )
        if (found := self._follow(params, relation, side, anchors)) is not None:
            paths, (rows, entities, values) = np.zeros((len(anchors), size), np.float32), found
            columns, present = find_distinct(block, entities)
            paths[rows[present], columns[present]] = values[present]
        own = Side.TAIL if "inverse" in params else side
        held = params["inverse" if own != side else "relation"]
        return _total(own, held, relation, anchors, tiling.pad(block, size, block[0])[None], fired, paths)

    def pairs(self, params: Params, relation: int, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """The evidence for some triples of one relation."""
        fired, paths, room = None, np.zeros(_room(len(heads)), np.float32), _room(len(heads))
        if weights.LINKS in params["relation"]:
            fired = self._fired(*self.links.between(heads, tails), relation, Side.TAIL, room)
        distinct, places = np.unique(heads, return_inverse=True)
        if (found := self._follow(params, relation, Side.TAIL, distinct)) is not None and len(found[0]):
            keys = pair_keys(found[0], found[1], self._graph[1])
            order = np.argsort(keys)
            columns, present = find(keys[order], places * self._graph[1] + tails)
            paths[: len(heads)] = found[2][order].take(columns, mode="clip") * present
        ends = (tiling.pad(heads, room, 0), tiling.pad(tails, room, 0)[:, None])
        return np.asarray(_total(Side.TAIL, params["relation"], relation, *ends, fired, paths[:, None]))[
            : len(heads), 0
        ]

    def _fired(
        self, places: np.ndarray, numbers: np.ndarray, relation: int, side: Side, padding: int
    ) -> Fired:
        types, kept = weights.counted(self.links, numbers, relation, side == Side.TAIL)
        room = _room(int(kept.sum()))
        fired = Fired(np.full(room, padding, np.int32), np.zeros(room, np.int32))
        fired.places[: kept.sum()], fired.types[: kept.sum()] = places[kept], types[kept]
        return fired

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


def _room(count: int) -> int:
    """Sizes come in few steps, since each compiles."""
    room = _LEAST_ROOM
    while room < count:
        room *= 8
    return room


@functools.partial(compiling.jit, options=compiling.ONE_THREAD, static_argnums=0)
def _total(
    side: Side,
    held: Row,
    relation: Array,
    anchors: Array,
    candidates: Array,
    fired: Fired | None,
    paths: Array | None,
) -> Array:
    total = weights.learnt(tables.take(held, relation), side, anchors, candidates, fired)
    return total if paths is None else total + paths
