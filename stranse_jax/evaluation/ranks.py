"""The rank of each true answer among all candidates.

Every count comes from one compiled comparison, the answer's own score included, so that rounding can
neither make a tie nor hide one. Memory is set by the size of a block, not by the number of entities.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import compiling, tables, tiling
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.blocks import LANES
from stranse_jax.graph.answers import Answers, Side, find
from stranse_jax.graph.keys import RELATION
from stranse_jax.progress import progress
from stranse_jax.scorers.base import Params, Scorer

Candidates = Callable[[int, Side], np.ndarray]
"""The entities that may answer a relation's queries on one side, sorted."""

_KNOWN_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True)
class Ranks:
    """Where answers stand among the other candidates. Each array is [triples, 2], by `Side`.

    Attributes:
        above: Candidates that score higher than the answer.
        tied: Those that score the same.
        rivals: All candidates but the answer.
    """

    above: np.ndarray
    tied: np.ndarray
    rivals: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        """The rank, from 1, with ties taking the mean of their places."""
        return 1 + self.above + self.tied / 2


def everyone(entities: int) -> Candidates:
    """All entities, for every query."""
    ids = np.arange(entities, dtype=np.int32)
    return lambda relation, side: ids


def rank(
    scorer: Scorer,
    params: Params,
    triples: np.ndarray,
    known: Sequence[Answers],
    candidates: Candidates | None = None,
) -> dict[str, Ranks]:
    """The "raw" ranks of the triples, and the "filtered" ones, where `known` answers are no rivals.

    By default every entity is a candidate, the query's own included.
    """
    entities = tables.length(params["entity"])
    candidates = candidates or everyone(entities)
    ranker = _Ranker(
        scorer,
        jax.device_put(params),
        tile=blocks.query_tile(np.bincount(triples[:, RELATION])),
        block=blocks.block_size(params, entities),
    )
    counts = np.zeros((2, 3, len(triples), len(Side)), np.int64)
    with progress("ranking", len(Side) * len(triples), "queries") as bar:
        for relation, group in tiling.groups(triples[:, RELATION]):
            for side in Side:
                queries = _Queries(relation, side, triples[group, side.anchor], triples[group, side.answer])
                counts[:, :, group, side] = ranker.count(queries, candidates(relation, side), known[side])
                bar.update(len(group))
    return {"raw": Ranks(*counts[0]), "filtered": Ranks(*(counts[0] - counts[1]))}


@dataclasses.dataclass(frozen=True)
class _Queries:
    relation: int
    side: Side
    anchors: np.ndarray
    answers: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Ranker:
    scorer: Scorer
    params: Params
    tile: int
    block: int

    def count(self, queries: _Queries, candidates: np.ndarray, known: Answers) -> np.ndarray:
        """[2, 3, queries]: the rivals above, tied and in all; and those of them that are known answers."""
        counts = np.zeros((2, 3, len(queries.anchors)), np.int64)
        truth = np.zeros(len(queries.anchors), np.float32)
        if not 0 < len(candidates) <= self.block or not find(candidates, queries.answers)[1].all():
            # Some block lacks an answer whose score it needs, so the answers are scored first.
            for block in blocks.split(np.unique(queries.answers), self.block):
                for tile, scores in self._tiles(queries, block):
                    truth[tile] = self._tally(scores, block, queries.answers[tile], truth[tile])[0]
        for block in blocks.split(candidates, self.block):
            for tile, scores in self._tiles(queries, block):
                answers = queries.answers[tile]
                rows, others = known.of(np.full(len(answers), queries.relation), queries.anchors[tile])
                columns, present = find(block, others)
                present &= others != answers[rows]
                true, *raw = self._tally(scores, block, answers, truth[tile])
                counts[0, :, tile] += raw
                counts[1, :, tile] += _tally_known(scores, rows[present], columns[present], true)
        return counts

    def _tiles(self, queries: _Queries, block: np.ndarray) -> Iterator[tuple[slice, Array]]:
        side, relation, anchors = queries.side, queries.relation, queries.anchors
        return blocks.score_tiles(
            self.scorer, side, self.params, relation, anchors, block, self.block, self.tile
        )

    def _tally(self, scores: Array, block: np.ndarray, answers: np.ndarray, truth: np.ndarray) -> list[Any]:
        """Each answer's score, from this block if it is there; and its rivals above, tied and in all."""
        columns, present = find(block, answers)
        columns = tiling.pad(np.where(present, columns, -1), self.tile, -1)
        truth, above, tied = np.asarray(_tally(scores, columns, tiling.pad(truth, self.tile, 0), len(block)))
        blocks.finite(above)
        size = len(answers)
        return [
            truth[:size],
            above[:size].astype(int),
            tied[:size].astype(int) - present,
            len(block) - present,
        ]


def _tally_known(scores: Array, rows: np.ndarray, columns: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    pieces = (
        tiling.pad(x.astype(np.int32), _KNOWN_AT_ONCE, 0).reshape(-1, _KNOWN_AT_ONCE) for x in (rows, columns)
    )
    found = np.ravel([_pick_compiled(scores, *piece) for piece in zip(*pieces, strict=True)])[: len(rows)]
    return [
        np.bincount(x, minlength=len(truth))
        for x in (rows[found > truth[rows]], rows[found == truth[rows]], rows)
    ]


def _pick(scores: Array, rows: Array, columns: Array) -> Array:
    return scores[columns // LANES, rows, columns % LANES]


_pick_compiled = compiling.jit(_pick)


@compiling.jit
def _tally(scores: Array, columns: Array, truth: Array, real: Array) -> Array:
    """[3, queries]: the true score, and how many of the first `real` scores are above it and equal to it.

    A score that is not finite makes the count above NaN, since zero times it is.
    """
    truth = jnp.where(columns >= 0, _pick(scores, jnp.arange(len(columns)), columns), truth)[:, None]

    def add(strip: Array, counts: Array) -> Array:
        some = scores[strip]
        hits = jnp.stack([(some > truth) + 0 * (some + truth), some == truth], dtype=counts.dtype)
        return counts + jnp.where(strip * LANES + jnp.arange(LANES) < real, hits, 0)

    counts = jax.lax.fori_loop(0, len(scores), add, jnp.zeros((2, *scores.shape[1:])))
    return jnp.concatenate([truth.T, counts.sum(axis=-1)])
