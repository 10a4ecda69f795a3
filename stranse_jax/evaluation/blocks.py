"""Scoring many queries of one relation against a block of candidates, which is mapped only once."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.errors import Diverged
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import compiling, platforms, tables
from stranse_jax.parallel.placement import device_of
from stranse_jax.scorers import kernels
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.scorers.kernels import Encoded
from stranse_jax.scorers.queries import encode_candidate, encode_query, maps_of, score_block

LANES = 128
"""Candidates side by side in a strip. A strip stays in the fastest cache while queries pass over it."""

MOST_CANDIDATES = 1 << 16
_MOST_VALUES = 1 << 23
_QUERY_TILES = (8, 16, 32, 64)
_TILE_OVERHEAD = 12
_MOST_CACHED_SCORES = 1 << 20


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled for each scorer, side and kind of platform, which are its first arguments."""
    exact = compiling.highest_precision(function)
    return compiling.jit(exact, compiling.ONE_THREAD, static_argnums=(0, 1, 2))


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

    Where `queries.is_relation_independent`, and without evidence, each anchor may have a relation of its own.
    """
    scorer, params, (asked, ids) = fitted.scorer, fitted.params, fitted.directed(side, relation)
    strips = tiling.pad(block, size, block[0]).reshape(-1, LANES)
    on_cpu = platforms.is_cpu(device_of(params).platform)
    candidates = _encode_strips(scorer, asked, on_cpu, params, np.int32(np.ravel(ids)[0]), strips)
    # A distance is the same either way round, so both sides share one compiled comparison.
    compared = Side.TAIL if kernels.for_ranking(scorer.compare).is_distance else asked
    for start in range(0, len(anchors), tile):
        rows = slice(start, start + tile)
        some = tiling.pad(anchors[rows], tile, anchors[0])
        own = tiling.pad(ids[rows], tile, 0) if isinstance(ids, np.ndarray) else np.int32(ids)
        queries = _encode_queries(scorer, asked, on_cpu, params, own, some)
        scores = _score_strips(scorer, compared, on_cpu, params, own, queries, candidates)
        if fitted.evidence:
            scores = _add(scores, fitted.evidence.block(params, int(relation), side, some, block, size))
        yield rows, scores


def by_query(strips: Array, queries: int, candidates: int) -> np.ndarray:
    """[queries, candidates]: a copy on the host of scores from `score_tiles`, without their padding."""
    scores = np.asarray(strips)[:, :queries].swapaxes(0, 1).copy()
    return finite(scores.reshape(queries, -1)[:, :candidates])


def _in_strips(scores: Array) -> Array:
    return scores.reshape(len(scores), -1, LANES).swapaxes(0, 1)


@functools.partial(compiling.jit, options=compiling.ONE_THREAD, donate_argnums=0)
def _add(scores: Array, evidence: Array) -> Array:
    return scores + _in_strips(evidence)


def _is_one_loop(scorer: Scorer) -> bool:
    """Whether XLA fuses the whole comparison, which then keeps nothing between its steps."""
    kernel = kernels.for_ranking(scorer.compare)
    return kernel.by_coordinate and kernel.is_distance


@_compiled
def _encode_strips(
    scorer: Scorer, side: Side, on_cpu: bool, params: Params, relation: Array, strips: Array
) -> Encoded:
    """[strips, LANES, dim], or [strips, dim, LANES] for a kernel that goes by coordinate."""
    kernel, answer_map = platforms.ranking_kernel(scorer.compare, on_cpu), maps_of(scorer, side)[1]
    row = tables.take_relation(params, relation)

    def encode(entity: Array) -> Encoded:
        mapped = answer_map(tables.take(params["entity"], entity), row)
        return encode_candidate(scorer, kernel, side, mapped, row)

    strip = jax.vmap(encode, out_axes=kernel.candidate_axis)
    # A CPU keeps one strip in its cache from start to end. An accelerator wants them all at once.
    return jax.lax.map(strip, strips) if on_cpu else jax.vmap(strip)(strips)


@_compiled
def _encode_queries(
    scorer: Scorer, side: Side, on_cpu: bool, params: Params, relation: Array, anchors: Array
) -> Encoded:
    """It is compiled apart from `_score_strips`, into whose innermost loop XLA would fuse its last steps."""
    kernel, anchor_map = platforms.ranking_kernel(scorer.compare, on_cpu), maps_of(scorer, side)[0]

    def encode(relation: Array, anchor: Array) -> Encoded:
        row = tables.take_relation(params, relation)
        return encode_query(scorer, kernel, side, anchor_map(tables.take(params["entity"], anchor), row), row)

    return jax.vmap(encode, (0 if relation.ndim else None, 0))(relation, anchors)


@_compiled
def _score_strips(
    scorer: Scorer,
    side: Side,
    on_cpu: bool,
    params: Params,
    relation: Array,
    queries: Encoded,
    strips: Encoded,
) -> Array:
    kernel = platforms.ranking_kernel(scorer.compare, on_cpu)
    take = functools.partial(tables.take_relation, params)
    rows, axis = (jax.vmap(take)(relation), 0) if relation.ndim else (take(relation), None)

    def score(candidates: Encoded) -> Array:
        return score_block(kernel, side, queries, candidates, rows, axis)

    def at_once(strips: Encoded) -> Array:
        if kernel.by_coordinate:
            return jax.vmap(score)(strips)
        # As one matrix, the candidates enter a product without being transposed.
        return _in_strips(score(jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), strips)))

    # Strip by strip, a CPU keeps what lies between a comparison's steps in its cache.
    return jax.lax.map(score, strips) if on_cpu and not _is_one_loop(scorer) else at_once(strips)
