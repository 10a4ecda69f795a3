"""Scoring many queries of one relation against a block of candidates, which is mapped only once."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.errors import Diverged
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import compiling, tables
from stranse_jax.scorers.base import Mapped, Params, Row, Scorer, WithTotals

Prepared = tuple[Mapped, Any]
"""An entity as it enters the comparison, and its total if the comparison has those."""

LANES = 128
"""Candidates side by side in a strip. A strip stays in the fastest cache while queries pass over it."""

MOST_CANDIDATES = 1 << 16
_MOST_VALUES = 1 << 23
_QUERY_TILES = (8, 16, 32, 64)
_TILE_OVERHEAD = 12
_MOST_CACHED_SCORES = 1 << 20


def _kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled for each scorer and side, which are its first arguments."""
    return compiling.jit(compiling.highest_precision(function), compiling.ONE_THREAD, static_argnums=(0, 1))


def block_size(params: Params, candidates: int) -> int:
    """Whole strips, shared evenly among as few blocks as the limits on memory allow."""
    width = sum(table[:1].size for table in params["entity"].values())
    blocks = -(-candidates // max(min(MOST_CANDIDATES, _MOST_VALUES // width), LANES))
    return -(-candidates // (blocks * LANES)) * LANES


def query_tile(scorer: Scorer, block: int, counts: np.ndarray) -> int:
    """How many queries to score at once, given how many each relation has.

    In a single loop, the largest tile gains too little to pay for scores that leave the cache.
    """
    is_large = _is_one_loop(scorer) and block * _QUERY_TILES[-1] > _MOST_CACHED_SCORES
    return tiling.cheapest_size(counts, _QUERY_TILES[: -1 if is_large else None], _TILE_OVERHEAD)


def split(candidates: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The candidates in blocks. Only the last may be shorter than `size`."""
    return (candidates[start : start + size] for start in range(0, len(candidates), size))


def finite(values: np.ndarray) -> np.ndarray:
    """The values, unless one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise Diverged("the model gives scores that are not finite; train it again with a lower rate")
    return values


@functools.lru_cache(maxsize=64)
def is_shared(scorer: Scorer, side: Side) -> bool:
    """Whether candidates are mapped alike under all relations, so that their queries can share tiles."""
    entity, relation, shared = (
        {name: jax.ShapeDtypeStruct(param.shape, np.float32) for name, param in declared.items()}
        for declared in (scorer.params.get(kind, {}) for kind in ("entity", "relation", "shared"))
    )
    traced = jax.make_jaxpr(lambda own, row, others: _as_candidate(scorer, side, row, {**own, **others}))
    jaxpr = traced(relation, entity, shared).jaxpr
    read = {id(x) for x in itertools.chain(jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns))}
    return read.isdisjoint(map(id, jaxpr.invars[: len(relation)]))


def score_tiles(
    fitted: Fitted,
    side: Side,
    relation: int | np.ndarray,
    anchors: np.ndarray,
    block: np.ndarray,
    size: int,
    tile: int,
) -> Iterator[tuple[slice, Array]]:
    """For each tile of anchors, its padded scores against the block: [size / LANES, tile, LANES].

    Where `is_shared`, and without evidence, each anchor may have a relation of its own.
    """
    scorer, (own_side, params) = fitted.scorer, fitted.directed(side)
    strips = tiling.pad(block, size, block[0]).reshape(-1, LANES)
    mapped = _map_strips(scorer, own_side, params, np.int32(np.ravel(relation)[0]), strips)
    # A distance is the same either way round, so both sides share one compiled comparison.
    tails = own_side == Side.TAIL or scorer.compare.is_distance
    for start in range(0, len(anchors), tile):
        rows = slice(start, start + tile)
        some = tiling.pad(anchors[rows], tile, anchors[0])
        own = tiling.pad(relation[rows], tile, 0) if isinstance(relation, np.ndarray) else np.int32(relation)
        queries = _map_queries(scorer, own_side, params, own, some)
        scores = _compare(scorer, tails, params, own, queries, mapped)
        if fitted.evidence:
            scores = _add(scores, fitted.evidence.block(fitted.params, int(own), side, some, block, size))
        yield rows, scores


def _in_strips(scores: Array) -> Array:
    return scores.reshape(len(scores), -1, LANES).swapaxes(0, 1)


@functools.partial(compiling.jit, options=compiling.ONE_THREAD, donate_argnums=0)
def _add(scores: Array, evidence: Array) -> Array:
    return scores + _in_strips(evidence)


def _lane_axis(scorer: Scorer) -> int:
    return -1 if scorer.compare.by_coordinate else 0


def _is_one_loop(scorer: Scorer) -> bool:
    """Whether XLA fuses the whole comparison, which then keeps nothing between its steps."""
    return scorer.compare.by_coordinate and scorer.compare.is_distance


def _moves_back(scorer: Scorer) -> bool:
    return scorer.compare.is_distance and scorer.move.back is not None


def _as_candidate(scorer: Scorer, side: Side, entity: Row, relation: Row) -> Mapped:
    if side == Side.TAIL:
        return scorer.tail.apply(entity, relation)
    head = scorer.head.apply(entity, relation)
    return head if _moves_back(scorer) else scorer.move.apply(head, relation)


def _as_query(scorer: Scorer, side: Side, entity: Row, relation: Row) -> Mapped:
    if side == Side.TAIL:
        return scorer.move.apply(scorer.head.apply(entity, relation), relation)
    tail = scorer.tail.apply(entity, relation)
    return scorer.move.back(tail, relation) if scorer.move.back and _moves_back(scorer) else tail


def _mapped(
    role: Callable[..., Mapped], scorer: Scorer, side: Side, params: Params, relation: Array, entity: Array
) -> Mapped:
    return role(scorer, side, tables.take(params["entity"], entity), tables.take_relation(params, relation))


def _with_totals(scorer: Scorer, mapped: Mapped, axis: int) -> Prepared:
    form = scorer.compare.bulk
    return mapped, jax.vmap(form.total, axis)(mapped) if isinstance(form, WithTotals) else None


@_kernel
def _map_strips(scorer: Scorer, side: Side, params: Params, relation: Array, strips: Array) -> Prepared:
    """[strips, LANES, dim], or [strips, dim, LANES] for a comparison that goes by coordinate."""
    one, axis = functools.partial(_mapped, _as_candidate, scorer, side, params, relation), _lane_axis(scorer)

    def strip(ids: Array) -> Prepared:
        return _with_totals(scorer, jax.vmap(one, out_axes=axis)(ids), axis)

    # A CPU keeps one strip in its cache from start to end. An accelerator wants them all at once.
    return jax.lax.platform_dependent(
        strips, cpu=functools.partial(jax.lax.map, strip), default=jax.vmap(strip)
    )


@_kernel
def _map_queries(scorer: Scorer, side: Side, params: Params, relation: Array, anchors: Array) -> Prepared:
    """It is compiled apart from `_compare`, into whose innermost loop XLA would fuse its last steps."""
    one = functools.partial(_mapped, _as_query, scorer, side, params)
    return _with_totals(scorer, jax.vmap(one, (0 if relation.ndim else None, 0))(relation, anchors), 0)


@_kernel
def _compare(
    scorer: Scorer, tails: bool, params: Params, relation: Array, queries: Prepared, mapped: Prepared
) -> Array:
    form = scorer.compare.of_query(tails, fast=True)

    def pair(query: Prepared, row: Row, each: Prepared) -> Array:
        if isinstance(form, WithTotals):
            return form.pair(query[0], each[0], query[1] + each[1])
        return form(query[0], each[0], row)

    take = functools.partial(tables.take_relation, params)
    rows, axis = (jax.vmap(take)(relation), 0) if relation.ndim else (take(relation), None)
    against = jax.vmap(jax.vmap(pair, (None, None, _lane_axis(scorer))), (0, axis, None))
    pairs = functools.partial(against, queries, rows)

    def at_once(mapped: Prepared) -> Array:
        if scorer.compare.by_coordinate:
            return jax.vmap(pairs)(mapped)
        # As one matrix, the candidates enter a product without being transposed.
        return _in_strips(pairs(jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), mapped)))

    if _is_one_loop(scorer):
        return at_once(mapped)
    # Strip by strip, a CPU keeps what lies between a comparison's steps in its cache.
    return jax.lax.platform_dependent(mapped, cpu=functools.partial(jax.lax.map, pairs), default=at_once)
