"""A scorer seen from a query: (h, r, ?) or (?, r, t) against a block of candidates.

Training and ranking both score this way. The known end of a query is its anchor. Each entity is mapped once,
and only the comparison is made for every pair.
"""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from stranse_jax.graph.answers import Side
from stranse_jax.scorers import kernels
from stranse_jax.scorers.base import Map, Mapped, Row, Scorer
from stranse_jax.scorers.kernels import Encoded, Kernel


def maps_of(scorer: Scorer, side: Side) -> tuple[Map, Map]:
    """The map of the anchor and that of the candidates, for queries that ask for this side."""
    return (scorer.head, scorer.tail) if side == Side.TAIL else (scorer.tail, scorer.head)


def encode_query(
    scorer: Scorer, kernel: Kernel, side: Side, anchor: Mapped, relation: Row, key: Array | None = None
) -> Encoded:
    """What a query's candidates are compared with, from its mapped anchor: `W₁h + r` for STransE's tails."""
    if side == Side.TAIL:
        return kernel.encode(scorer.move(anchor, relation, key))
    return kernel.encode(kernels.translate_back(anchor, relation) if _moves_back(scorer) else anchor)


def encode_candidate(
    scorer: Scorer, kernel: Kernel, side: Side, candidate: Mapped, relation: Row, key: Array | None = None
) -> Encoded:
    """One mapped candidate as it is compared. A head is moved, unless the query could be moved instead."""
    stays = side == Side.TAIL or _moves_back(scorer)
    return kernel.encode(candidate if stays else scorer.move(candidate, relation, key))


def score_block(
    kernel: Kernel,
    side: Side,
    queries: Encoded,
    candidates: Encoded,
    relation: Row,
    relation_axis: Any = None,
) -> Array:
    """[queries, candidates]: the score of every pair.

    Args:
        queries: From `encode_query`, along a first axis.
        candidates: From `encode_candidate`, along `kernel.candidate_axis`.
        relation: The row of all queries' relation or, with a `relation_axis` of 0, a row for each query.
    """
    pair = functools.partial(kernel.pair, side == Side.TAIL)
    against_all = jax.vmap(pair, (None, kernel.candidate_axis, None))
    return jax.vmap(against_all, (0, None, relation_axis))(queries, candidates, relation)


@functools.lru_cache(maxsize=64)
def is_relation_independent(scorer: Scorer, side: Side) -> bool:
    """Whether candidates are encoded alike under all relations, so that any queries can share a block."""
    kernel, answer_map = kernels.for_few(scorer.compare), maps_of(scorer, side)[1]

    def rows(kind: str, *leading: int) -> dict[str, jax.ShapeDtypeStruct]:
        declared = scorer.params.get(kind, {}).items()
        return {name: jax.ShapeDtypeStruct((*leading, *x.shape), np.float32) for name, x in declared}

    def encode(relation: Row, entity: Row, shared: Row) -> Encoded:
        relation = {**relation, **shared}
        return encode_candidate(scorer, kernel, side, answer_map(entity, relation), relation)

    # `vmap` refuses to leave an axis out of a result that depends on it.
    for_two_relations = jax.vmap(encode, (0, None, None), out_axes=None, axis_size=2)
    try:
        jax.eval_shape(for_two_relations, rows("relation", 2), rows("entity"), rows("shared"))
    except ValueError:
        return False
    return True


def _moves_back(scorer: Scorer) -> bool:
    return scorer.move.apply is kernels.translate and kernels.for_ranking(scorer.compare).is_distance
