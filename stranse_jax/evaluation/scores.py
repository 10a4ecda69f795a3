"""Scores of given triples, and the best answers to queries."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, find_distinct
from stranse_jax.parallel import compiling, tables
from stranse_jax.scorers.base import Params, Scorer

_TILE = 16
_TILES_AT_ONCE = 512
_PAIRS_AT_ONCE = 4096

Hidden = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From anchors, the answers to leave out, as pairs: a position among the anchors, and an entity."""


def score_triples(fitted: Fitted, triples: np.ndarray) -> np.ndarray:
    """The score of each triple, in order. Under a reciprocal model, that of its tail query."""
    order = np.argsort(triples[:, RELATION], kind="stable")
    relations, slots = tiling.places(np.bincount(triples[:, RELATION]), _TILE)
    relations = tiling.pad(relations, _TILES_AT_ONCE, 0).reshape(-1, _TILES_AT_ONCE)
    ends = np.zeros((relations.size * _TILE, 2), np.int32)
    ends[slots] = triples[order][:, [HEAD, TAIL]]
    pieces = zip(relations, ends.reshape(-1, _TILES_AT_ONCE, _TILE, 2), strict=True)
    scores = np.empty(len(triples), np.float32)
    scores[order] = np.ravel([_score_tiles(fitted.scorer, fitted.params, *piece) for piece in pieces])[slots]
    if fitted.evidence:
        for relation, rows in tiling.groups(triples[:, RELATION]):
            for some in blocks.split(rows[np.argsort(triples[rows, HEAD])], _PAIRS_AT_ONCE):
                scores[some] += fitted.evidence.pairs(
                    fitted.params, relation, *triples[some][:, [HEAD, TAIL]].T
                )
    return blocks.finite(scores)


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
            scores = (
                np.asarray(strips).swapaxes(0, 1).copy().reshape(tile, -1)[: len(best[rows]), : len(block)]
            )
            blocks.finite(scores)
            queries, unwanted = hidden(anchors[rows])
            columns, present = find_distinct(block, unwanted)
            scores[queries[present], columns[present]] = -np.inf
            keep = np.argpartition(scores, -min(top, len(block)))[:, -top:]
            both = (
                np.hstack([best[rows], np.take_along_axis(scores, keep, 1)]),
                np.hstack([entities[rows], block[keep]]),
            )
            order = np.lexsort((both[1], -both[0]))[:, :top]
            best[rows], entities[rows] = (np.take_along_axis(x, order, 1) for x in both)
    return entities, best


@functools.partial(compiling.jit, static_argnums=0)
@compiling.highest_precision
def _score_tiles(scorer: Scorer, params: Params, relations: Array, ends: Array) -> Array:
    def score(tile: tuple[Array, Array]) -> Array:
        heads, tails = (tables.take(params["entity"], ids) for ids in tile[1].T)
        return jax.vmap(scorer.score, (0, None, 0))(heads, tables.take_relation(params, tile[0]), tails)

    return jax.lax.map(score, (relations, ends), batch_size=8)
