"""The exact finish for a bounded scorer. Training keeps mapped norms near 1; this makes them 1 at most."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import compiling, tables, tiling
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import RELATION
from stranse_jax.scorers.base import Map, Params, Scorer

_TILE = 64


class Bounds:
    """The distinct pairs of an entity and a relation in the training triples, on each side."""

    def __init__(self, scorer: Scorer, train: np.ndarray, entities: int) -> None:
        self._scorer = scorer
        self._pairs = [_tiled_pairs(train, side, entities) for side in Side] if scorer.bounded else []

    def largest_norm(self, params: Params) -> float | None:
        """The largest mapped norm over the training triples, or None for a scorer without the bound."""
        return float(self._norms(params).max()) if self._pairs else None

    def finish(self, params: Params) -> Params:
        """A copy on the host, with each entity divided by its largest mapped norm where that is above 1."""
        params = jax.tree.map(np.array, params)
        if self._scorer.bounded:
            params["entity"][self._scorer.bounded] /= np.maximum(self._norms(params), 1)[:, None]
        return params

    def _norms(self, params: Params) -> np.ndarray:
        params = jax.device_get(params)
        norms = np.asarray(_largest_norms(self._scorer, params, self._pairs))
        if "inverse" in params:  # There the tails are heads.
            inverse = {**params, "relation": params["inverse"]}
            norms = np.maximum(norms, _largest_norms(self._scorer, inverse, self._pairs[::-1]))
        return norms


def _tiled_pairs(train: np.ndarray, side: Side, entities: int) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.unique(train[:, RELATION].astype(np.int64) * entities + train[:, side.answer])
    relations, slots = tiling.places(np.bincount(pairs // entities), _TILE)
    ids = np.full(len(relations) * _TILE, entities, np.int32)
    ids[slots] = pairs % entities
    return relations, ids.reshape(-1, _TILE)


@functools.partial(compiling.jit, static_argnums=0)
@compiling.exactly
def _largest_norms(scorer: Scorer, params: Params, pairs: list[tuple[Array, Array]]) -> Array:
    """[entities]: zero for an entity that is in no pair."""

    def norms(side_map: Map, tile: tuple[Array, Array]) -> Array:
        relation, entities = tables.take_relation(params, tile[0]), tables.take(params["entity"], tile[1])
        mapped = jax.vmap(side_map.apply, (0, None))(entities, relation)
        return jnp.linalg.norm(jax.tree.leaves(mapped)[0], axis=-1)

    largest = jnp.zeros(tables.length(params["entity"]))
    for side_map, tiles in zip((scorer.head, scorer.tail), pairs, strict=True):
        largest = largest.at[tiles[1]].max(
            jax.lax.map(functools.partial(norms, side_map), tiles), mode="drop"
        )
    return largest
