"""Finding each entity's largest mapped norm, by which `constraints.shrink_to_mapped_norm` divides it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION, sort_distinct
from stranse_jax.parallel import compiling, platforms, tables
from stranse_jax.parallel.placement import Placement, device_of, empty, padded
from stranse_jax.scorers.base import Map, Params, Scorer
from stranse_jax.scorers.constraints import shrink_to_mapped_norm

_TILE = 64
_TRIPLES_AT_ONCE = 1 << 22
_TILES_AT_ONCE = 1 << 14
Pairs = tuple[np.ndarray, np.ndarray]
"""Equal runs of tiles of entities: [runs, tiles] relations, and [runs, tiles, size] entities."""


class Bounds:
    """The distinct pairs of an entity and a relation in the training triples, on each side.

    Under a sharded placement, each device has the pairs of its own entities, and all processes call together.
    """

    def __init__(
        self, scorer: Scorer, graph: Graph, reciprocal: bool = False, placement: Placement | None = None
    ) -> None:
        self._scorer, self._train, self._entities = scorer, graph.train, len(graph.entities)
        self._inverse_offset = len(graph.relations) * reciprocal
        self._placement = placement if placement and placement.sharded else None
        self._pairs: dict[jax.Device, Any] = {}

    def largest_norm(self, params: Params) -> float | None:
        """The largest mapped norm over the training triples, or None for a scorer without the bound."""
        return float(np.asarray(self._norms(params)).max()) if self._scorer.bounded else None

    def finish(self, params: Params) -> Params:
        """A copy, with each entity divided by its largest mapped norm where that is above 1."""
        return self.measure_and_finish(params)[1]

    def measure_and_finish(self, params: Params) -> tuple[float | None, Params]:
        """`largest_norm` and `finish`, in one pass over the triples.

        Parameters on an accelerator stay there. Others come back as NumPy's arrays.
        """
        stays = not (self._placement or platforms.is_cpu(device_of(params).platform))
        copy = jax.tree.map(jnp.copy if stays else _copy, params)
        if not (name := self._scorer.bounded):
            return None, copy
        norms = self._norms(params) if stays else np.asarray(self._norms(params))
        copy["entity"][name] = shrink_to_mapped_norm(copy["entity"][name], norms)
        return float(norms.max()), copy

    def _norms(self, params: Params) -> Any:
        """[entities]: each one's largest mapped norm."""
        if not self._placement:
            return self._norms_on(device_of(params), range(self._entities), params)
        whole, found = jax.device_get(params), []
        for device, ids in self._placement.shards(self._entities):
            rows = jax.tree.map(functools.partial(padded, ids=ids), whole["entity"])
            found.append(self._norms_on(device, ids, {**whole, "entity": rows}))
        return self._placement.join(jax.device_get(found), self._entities)

    def _norms_on(self, device: jax.Device, ids: range, params: Params) -> Array:
        if device not in self._pairs:
            runs = [list(zip(*_tiled_pairs(self._train, side, ids), strict=True)) for side in Side]
            self._pairs[device] = jax.device_put(runs, device, may_alias=True)
        params = jax.device_put(params, device, may_alias=True)
        norms = jax.device_put(np.zeros(len(ids), np.float32), device, may_alias=False)
        for side in Side:
            for run in self._pairs[device][side]:
                norms = _raised(self._scorer, side, self._inverse_offset, params, run, norms)
        return norms


def _copy(array: Array) -> np.ndarray:
    copy = empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def _tiled_pairs(train: np.ndarray, side: Side, ids: range) -> Pairs:
    """Entities count from the start of `ids`. A pair that straddles two pieces of train stands twice."""
    relations, tiles = [], []
    for start in range(0, len(train), _TRIPLES_AT_ONCE):
        piece = train[start : start + _TRIPLES_AT_ONCE]
        piece = piece[(piece[:, side.answer] >= ids.start) & (piece[:, side.answer] < ids.stop)]
        pairs = sort_distinct(
            piece[:, RELATION].astype(np.int64) * len(ids) + piece[:, side.answer] - ids.start
        )
        own, slots = tiling.places(np.bincount(pairs // len(ids)), _TILE)
        entities = np.full(len(own) * _TILE, len(ids), np.int32)
        entities[slots] = pairs % len(ids)
        relations.append(own)
        tiles.append(entities.reshape(-1, _TILE))
    count = sum(map(len, relations))
    runs = max(-(-count // _TILES_AT_ONCE), 1)
    missing = -count % runs if count else 1
    relations.append(np.zeros(missing, np.int32))
    tiles.append(np.full((missing, _TILE), len(ids), np.int32))
    return np.concatenate(relations).reshape(runs, -1), np.concatenate(tiles).reshape(runs, -1, _TILE)


@functools.partial(compiling.jit, static_argnums=(0, 1, 2), donate_argnums=5)
@compiling.highest_precision
def _raised(
    scorer: Scorer,
    side: Side,
    inverse_offset: int,
    params: Params,
    tiles: tuple[Array, Array],
    largest: Array,
) -> Array:
    """[entities]: `largest`, raised to the mapped norms of these tiles."""
    maps = [scorer.head, scorer.tail]

    def norms(tile: tuple[Array, Array]) -> Array:
        entities = tables.take(params["entity"], tile[1])

        def under(side_map: Map, offset: int) -> Array:
            relation = tables.take_relation(params, tile[0] + offset)
            mapped = jax.vmap(side_map, (0, None))(entities, relation)
            return jnp.linalg.norm(jax.tree.leaves(mapped)[0], axis=-1)

        found = under(maps[side], 0)
        # Under an inverse relation, the tails are heads.
        return jnp.maximum(found, under(maps[1 - side], inverse_offset)) if inverse_offset else found

    return largest.at[tiles[1]].max(platforms.map_tiles(norms, tiles), mode="drop")
