"""Scores of given triples, and the best answers to queries."""

import functools
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.blocks import LANES
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, find_distinct
from stranse_jax.parallel import compiling, platforms, tables
from stranse_jax.scorers.base import Params, Scorer

_TILE = 16
_TILES_AT_ONCE = 512
_PAIRS_AT_ONCE = 4096

Hidden = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From anchors, the answers to leave out, as pairs: a position among the anchors, and an entity."""


def score_triples(fitted: Fitted, triples: np.ndarray, side: Side = Side.TAIL) -> np.ndarray:
    """The score of each triple, in order. A reciprocal model gives that of its query for this side."""
    order = np.argsort(triples[:, RELATION], kind="stable")
    relations, slots = tiling.places(np.bincount(triples[:, RELATION]), _TILE)
    asked, relations = fitted.directed(side, tiling.pad(relations, _TILES_AT_ONCE, 0))
    ends = np.zeros((relations.size * _TILE, 2), np.int32)
    ends[slots] = triples[order][:, [HEAD, TAIL] if asked == side else [TAIL, HEAD]]
    pieces = zip(
        relations.reshape(-1, _TILES_AT_ONCE), ends.reshape(-1, _TILES_AT_ONCE, _TILE, 2), strict=True
    )
    scores = np.empty(len(triples), np.float32)
    scores[order] = np.ravel([_score_tiles(fitted.scorer, fitted.params, *piece) for piece in pieces])[slots]
    if fitted.evidence:
        for relation, rows in tiling.groups(triples[:, RELATION]):
            for some in blocks.split(rows[np.argsort(triples[rows, side.anchor])], _PAIRS_AT_ONCE):
                anchors, answers = triples[some, side.anchor], triples[some, side.answer]
                scores[some] += fitted.evidence.pairs(fitted.params, relation, anchors, answers, side)
    return blocks.finite(scores)


def score_rows(
    fitted: Fitted, relation: int, side: Side, anchors: np.ndarray, tile: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """For each `tile` anchors, their scores against all entities: a C-contiguous [anchors, entities] array.

    With the same `tile`, a query gets the same bits whatever queries are beside it.
    """
    everyone = np.arange(tables.length(fitted.params["entity"]), dtype=np.int32)
    size = blocks.block_size(fitted.params, len(everyone))
    parts = list(blocks.split(everyone, size))
    by_block = (blocks.score_tiles(fitted, side, relation, anchors, block, size, tile) for block in parts)
    for tiles in zip(*by_block, strict=True):
        rows = tiles[0][0]
        found = [
            blocks.by_query(x, len(anchors[rows]), len(ids)) for (_, x), ids in zip(tiles, parts, strict=True)
        ]
        yield rows, np.hstack(found)


def best_answers(
    fitted: Fitted,
    relation: int,
    side: Side,
    anchors: np.ndarray,
    candidates: np.ndarray,
    hidden: Hidden,
    top: int,
) -> tuple[np.ndarray, np.ndarray]:
    """[anchors, top]: entities, best first, and their scores as ranking sees them. −inf fills a row."""
    size = blocks.block_size(fitted.params, tables.length(fitted.params["entity"]))
    tile = 1 if len(anchors) == 1 else blocks.query_tile(fitted.scorer, size, np.array([len(anchors)]))
    top = min(top, len(candidates))
    entities = np.zeros((len(anchors), top), np.int32)
    best = np.full((len(anchors), top), -np.inf, np.float32)
    for block in blocks.split(candidates, size):
        for rows, strips in blocks.score_tiles(fitted, side, relation, anchors, block, size, tile):
            scores = np.array(strips)[:, : len(best[rows])]
            blocks.finite(scores)
            queries, unwanted = hidden(anchors[rows])
            columns, present = find_distinct(block, unwanted)
            scores[columns[present] // LANES, queries[present], columns[present] % LANES] = -np.inf
            past = np.arange(len(block), size)
            scores[past // LANES, :, past % LANES] = -np.inf
            columns, values = _largest(scores, min(top, len(block)))
            both = (
                np.hstack([best[rows], values]),
                np.hstack([entities[rows], block.take(columns, mode="clip")]),
            )
            order = np.lexsort((both[1], -both[0]))[:, :top]
            best[rows], entities[rows] = (np.take_along_axis(x, order, 1) for x in both)
    return entities, best


def _largest(strips: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[queries, count]: the columns and values of the largest scores. They lie in the `count` best strips."""
    maxima = strips.max(axis=2).T
    kept = np.argpartition(maxima, -min(count, len(strips)))[:, -count:]
    values = strips[kept, np.arange(len(kept))[:, None]].reshape(len(kept), -1)
    places = np.argpartition(values, -count)[:, -count:]
    columns = np.take_along_axis(kept, places // LANES, 1) * LANES + places % LANES
    return columns, np.take_along_axis(values, places, 1)


@functools.partial(compiling.jit, static_argnums=0)
@compiling.highest_precision
def _score_tiles(scorer: Scorer, params: Params, relations: Array, ends: Array) -> Array:
    def score(tile: tuple[Array, Array]) -> Array:
        heads, tails = (tables.take(params["entity"], ids) for ids in tile[1].T)
        return jax.vmap(scorer.score, (0, None, 0))(heads, tables.take_relation(params, tile[0]), tails)

    return platforms.map_tiles(score, (relations, ends), on_cpu=8)
