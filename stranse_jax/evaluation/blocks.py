"""Scoring many queries of one relation against a block of candidates, which is mapped only once."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array

from stranse_jax import compiling, tables, tiling
from stranse_jax.errors import UserError
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Side
from stranse_jax.scorers.base import Mapped, Params, Scorer

LANES = 128
"""Candidates side by side in a strip. A strip stays in the fastest cache while queries pass over it."""

MOST_CANDIDATES = 1 << 16
_MOST_VALUES = 1 << 23
_QUERY_TILES = (8, 16, 32, 64)
_TILE_OVERHEAD = 12


def block_size(params: Params, candidates: int) -> int:
    """Whole strips, shared evenly among as few blocks as the limits on memory allow."""
    width = sum(table[:1].size for table in params["entity"].values())
    blocks = -(-candidates // max(min(MOST_CANDIDATES, _MOST_VALUES // width), LANES))
    return -(-candidates // (blocks * LANES)) * LANES


def query_tile(counts: np.ndarray) -> int:
    """How many queries to score at once, given how many each relation has."""
    return tiling.cheapest_size(counts, _QUERY_TILES, _TILE_OVERHEAD)


def split(candidates: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The candidates in blocks. Only the last may be shorter than `size`."""
    return (candidates[start : start + size] for start in range(0, len(candidates), size))


def finite(values: np.ndarray) -> np.ndarray:
    """The values, unless one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise UserError("the model gives scores that are not finite; train it again with a lower rate")
    return values


def score_tiles(
    fitted: Fitted,
    side: Side,
    relation: int,
    anchors: np.ndarray,
    block: np.ndarray,
    size: int,
    tile: int,
) -> Iterator[tuple[slice, Array]]:
    """For each tile of anchors, its padded scores against the block: [size / LANES, tile, LANES]."""
    context = fitted.scorer, *fitted.directed(side), relation
    mapped = _map_strips(*context, tiling.pad(block, size, block[0]).reshape(-1, LANES))
    for start in range(0, len(anchors), tile):
        rows = slice(start, start + tile)
        some = tiling.pad(anchors[rows], tile, anchors[0])
        scores = _compare(*context, some, mapped)
        if fitted.evidence:
            scores = _add(scores, fitted.evidence.block(fitted.params, relation, side, some, block, size))
        yield rows, scores


def _in_strips(scores: Array) -> Array:
    return scores.reshape(len(scores), -1, LANES).swapaxes(0, 1)


@functools.partial(compiling.jit, donate_argnums=0)
def _add(scores: Array, evidence: Array) -> Array:
    return scores + _in_strips(evidence)


def _lane_axis(scorer: Scorer) -> int:
    return -1 if scorer.compare.by_coordinate else 0


def _prepare(scorer: Scorer, side: Side, params: Params, relation: Array, entity: Array) -> Mapped:
    """One entity as it enters the comparison from this side."""
    row, relation_row = tables.take(params["entity"], entity), tables.take_relation(params, relation)
    if side == Side.TAIL:
        return scorer.tail.apply(row, relation_row)
    return scorer.move.apply(scorer.head.apply(row, relation_row), relation_row)


@functools.partial(compiling.jit, static_argnums=(0, 1))
@compiling.exactly
def _map_strips(scorer: Scorer, side: Side, params: Params, relation: Array, strips: Array) -> Mapped:
    """[strips, LANES, dim], or [strips, dim, LANES] for a comparison that goes by coordinate."""
    strip = jax.vmap(functools.partial(_prepare, scorer, side, params, relation), out_axes=_lane_axis(scorer))
    # A CPU keeps one strip in its cache from start to end. An accelerator wants them all at once.
    return jax.lax.platform_dependent(
        strips, cpu=functools.partial(jax.lax.map, strip), default=jax.vmap(strip)
    )


@functools.partial(compiling.jit, static_argnums=(0, 1))
@compiling.exactly
def _compare(
    scorer: Scorer, side: Side, params: Params, relation: Array, anchors: Array, mapped: Mapped
) -> Array:
    relation_row = tables.take_relation(params, relation)
    compare = scorer.compare.of_query(side == Side.TAIL, fast=True)
    queries = jax.vmap(functools.partial(_prepare, scorer, Side(1 - side), params, relation))(anchors)
    queries = jax.lax.optimization_barrier(queries)
    pairs = jax.vmap(
        jax.vmap(lambda query, each: compare(query, each, relation_row), (None, _lane_axis(scorer))),
        (0, None),
    )

    def at_once(mapped: Mapped) -> Array:
        if scorer.compare.by_coordinate:
            return jax.vmap(pairs, (None, 0))(queries, mapped)
        # As one matrix, the candidates enter a product without being transposed.
        return _in_strips(pairs(queries, jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), mapped)))

    if scorer.compare.by_coordinate and scorer.compare.is_distance:  # This fuses into one loop.
        return at_once(mapped)
    # Strip by strip, a CPU keeps what lies between a comparison's steps in its cache.
    by_strip = functools.partial(jax.lax.map, functools.partial(pairs, queries))
    return jax.lax.platform_dependent(mapped, cpu=by_strip, default=at_once)
