"""Counting, on a CPU, the candidates that score above a true answer, and level with it.

Every count comes from one compiled comparison, the answer's own score included, so that rounding can
neither make a tie nor hide one. Memory is set by the size of a block, not by the number of entities.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.blocks import LANES
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION, find_distinct, spread
from stranse_jax.parallel import compiling, tables
from stranse_jax.scorers import kernels
from stranse_jax.scorers.base import Params
from stranse_jax.scorers.queries import is_relation_independent

_MOST_MIXED = 1024
_MOST_MIXED_SHARED = 1 << 16
_KNOWN_AT_ONCE = 4096
_LEAST_HUB = 1024
"""A query with this many known answers in a block is filtered by itself, so that memory stays bounded."""
# One sum per lane carries both counts, which is twice as fast: a tie weighs more than a block has strips.
_TIE = 2.0 * blocks.MOST_CANDIDATES / LANES


class _Task(NamedTuple):
    relation: int | np.ndarray
    rows: np.ndarray
    side: Side
    tile: int


class ByRelation:
    """The work of ranking some triples, as `tasks` that threads can `count` side by side."""

    def __init__(
        self,
        fitted: Fitted,
        triples: np.ndarray,
        known: Sequence[Answers],
        candidates: Callable[[int, Side], np.ndarray] | None,
    ) -> None:
        self._fitted, self._triples, self._known, self._candidates = fitted, triples, known, candidates
        self._everyone = np.arange(tables.length(fitted.params["entity"]), dtype=np.int32)
        self._block = blocks.block_size(fitted.params, len(self._everyone))
        tasks = (task for side in Side for task in _tasks(fitted, triples, side, self._block, not candidates))
        self.tasks = sorted(tasks, key=lambda task: -len(task.rows))

    def count(self, params: Params, ids: range, task: _Task) -> np.ndarray:
        """What `Counter.count` gives, for the candidates whose ids are in the range."""
        triples, side = self._triples[task.rows], task.side
        queries = Queries(task.relation, side, triples[:, side.anchor], triples[:, side.answer])
        rivals = self._candidates(int(triples[0, RELATION]), side) if self._candidates else self._everyone
        rivals = rivals[slice(*np.searchsorted(rivals, np.array([ids.start, ids.stop], rivals.dtype)))]
        counter = Counter(self._fitted.having(params), task.tile, self._block)
        return counter.count(queries, rivals, self._known[side])


def _tasks(fitted: Fitted, triples: np.ndarray, side: Side, block: int, may_mix: bool) -> list[_Task]:
    """A task maps the candidates once. It holds a relation's queries or, if that serves several, any."""
    relations, compare = triples[:, RELATION], fitted.scorer.compare
    # Unless it folds a relation into the query, a comparison may work on it once for a whole tile.
    may_mix &= not fitted.evidence and (
        not compare.relation or kernels.for_ranking(compare).heads is not None
    )
    may_mix &= fitted.scorer.width("shared") <= _MOST_MIXED_SHARED  # So may a move, with a large dense array.
    if may_mix and is_relation_independent(fitted.scorer, fitted.directed(side, 0)[0]):
        tile = blocks.query_tile(fitted.scorer, block, np.array([len(triples)]))
        pieces = blocks.split(np.arange(len(triples)), _MOST_MIXED)
        return [_Task(relations[rows], rows, side, tile) for rows in pieces]
    tile = blocks.query_tile(fitted.scorer, block, np.bincount(relations))
    return [_Task(relation, rows, side, tile) for relation, rows in tiling.groups(relations)]


@dataclasses.dataclass(frozen=True)
class Queries:
    """Some queries of one side, with their true answers. They have one relation, or else each its own."""

    relation: int | np.ndarray
    side: Side
    anchors: np.ndarray
    answers: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Tally:
    """What the device finds, or is about to, for a tile of queries in a block.

    Attributes:
        own: Whether each query's answer is in the block.
        sums: From `_sum_up`.
        known_rows, known_scores: The query and the score of each other known answer in the block.
        hubs: The counts of the queries that have too many known answers for that, and zero for others.
    """

    tile: slice
    candidates: int
    own: np.ndarray
    sums: Array
    known_rows: np.ndarray
    known_scores: list[Array]
    hubs: np.ndarray

    def truth(self) -> np.ndarray:
        return np.asarray(self.sums)[0, : len(self.own)]

    def counts(self) -> np.ndarray:
        above, tied = blocks.finite(np.asarray(self.sums)[1:, : len(self.own)]).astype(int)
        rows = self.known_rows
        scores, truth = np.ravel(self.known_scores)[: len(rows)], self.truth()[rows]
        known = [
            np.bincount(x, minlength=len(above)) for x in (rows[scores > truth], rows[scores == truth], rows)
        ]
        return np.array([[above, tied - self.own, self.candidates - self.own], known + self.hubs])


@dataclasses.dataclass(frozen=True)
class Counter:
    """Counts under one set of parameters, `tile` queries and `block` candidates at a time."""

    fitted: Fitted
    tile: int
    block: int

    def count(self, queries: Queries, candidates: np.ndarray, known: Answers) -> np.ndarray:
        """[2, 3, queries]: the rivals above, tied and in all; and those of them that are known answers."""
        counts = np.zeros((2, 3, len(queries.anchors)), np.int64)
        truth = np.zeros(len(queries.anchors), np.float32)
        if not 0 < len(candidates) <= self.block or not find_distinct(candidates, queries.answers)[1].all():
            # Some block lacks an answer whose score it needs, so the answers are scored first.
            for block in blocks.split(np.unique(queries.answers), self.block):
                for tally in _overlapped(self._tallies(queries, block, truth, known)):
                    truth[tally.tile] = tally.truth()
        for block in blocks.split(candidates, self.block):
            for tally in _overlapped(self._tallies(queries, block, truth, known)):
                counts[:, :, tally.tile] += tally.counts()
        return counts

    def _tallies(
        self, queries: Queries, block: np.ndarray, truth: np.ndarray, known: Answers
    ) -> Iterator[_Tally]:
        side, relation, anchors = queries.side, queries.relation, queries.anchors
        tiles = blocks.score_tiles(self.fitted, side, relation, anchors, block, self.block, self.tile)
        for tile, scores in tiles:
            answers = queries.answers[tile]
            columns, own = find_distinct(block, answers)
            padded = (
                tiling.pad(np.where(own, columns, -1), self.tile, -1),
                tiling.pad(truth[tile], self.tile, 0),
            )
            bases = known.bases(np.broadcast_to(relation, anchors.shape)[tile], anchors[tile])
            first, past = (np.searchsorted(known.keys, bases + end) for end in (block[0], block[-1] + 1))
            is_hub = past - first >= _LEAST_HUB
            rows, found = spread(first, (past - first) * ~is_hub)
            columns, is_rival = _rivals(block, known.keys.take(found) - bases.take(rows), answers.take(rows))
            rows, columns = rows[is_rival], columns[is_rival]
            places = np.zeros((len(rows) // _KNOWN_AT_ONCE + 1, _KNOWN_AT_ONCE), np.int32)
            places.ravel()[: len(rows)] = _places(self.tile, rows, columns)
            sums, picked = _sum_up(scores, *padded, len(block), places[0])
            hubs = np.zeros((3, len(answers)), np.int64)
            for row in np.flatnonzero(is_hub).tolist():
                columns, is_rival = _rivals(
                    block, known.keys[first[row] : past[row]] - bases[row], answers[row]
                )
                rivals, true = np.asarray(scores)[:, row].ravel()[columns[is_rival]], np.asarray(sums)[0, row]
                hubs[:, row] = np.count_nonzero(rivals > true), np.count_nonzero(rivals == true), len(rivals)
            picks = [picked, *(_pick(scores, x) for x in places[1:])]
            yield _Tally(tile, len(block), own, sums, rows, picks, hubs)


def _rivals(block: np.ndarray, known: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns of known answers in the block, and whether each is there and is not the true answer."""
    columns, present = find_distinct(block, known)
    return columns, present & (known != answers)


def _overlapped(tallies: Iterator[_Tally]) -> Iterator[_Tally]:
    """Sets each tile going before the one before is waited for, so that the device is never idle."""
    return (tally for tally, _ in itertools.pairwise(itertools.chain(tallies, [None])) if tally)


def _places(tile: int, rows: Any, columns: Any) -> Any:
    """Where scores stand in the strips, laid end to end."""
    return (columns // LANES * tile + rows) * LANES + columns % LANES


def _picked(scores: Array, places: Array) -> Array:
    return tables.take(scores.ravel(), places)


_pick = compiling.jit(_picked)


@functools.partial(compiling.jit, options=compiling.ONE_THREAD)
def _sum_up(scores: Array, columns: Array, truth: Array, real: Array, places: Array) -> tuple[Array, Array]:
    """[3, queries]: the true score, and how many of the first `real` scores are above it and equal to it.

    A score that is not finite makes the count above NaN, since zero times it is. The scores at `places`
    come too, which saves a call.
    """
    own = _picked(scores, _places(len(columns), jnp.arange(len(columns)), columns))
    truth = jnp.where(columns >= 0, own, truth)[:, None]

    def add(strip: Array, sums: Array) -> Array:
        some = scores[strip]
        marks = jnp.where(some > truth, 1.0, jnp.where(some == truth, _TIE, 0.0)) + 0 * (some + truth)
        return sums + jnp.where(strip * LANES + jnp.arange(LANES) < real, marks, 0)

    sums = jax.lax.fori_loop(0, len(scores), add, jnp.zeros(scores.shape[1:]))
    tied = jnp.floor(sums / _TIE)
    counts = jnp.stack([sums - _TIE * tied, tied]).sum(axis=2)
    return jnp.vstack([truth[:, 0], counts]), _picked(scores, places)
