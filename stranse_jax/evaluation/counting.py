"""Counting the candidates that score above a true answer, and level with it.

Every count comes from one compiled comparison, the answer's own score included, so that rounding can
neither make a tie nor hide one. Memory is set by the size of a block, not by the number of entities.
"""

import dataclasses
import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import compiling, tiling
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.blocks import LANES
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import find

_KNOWN_AT_ONCE = 4096
# One sum per lane carries both counts, which is twice as fast: a tie weighs more than a block has strips.
_TIE = 2.0 * blocks.MOST_CANDIDATES / LANES


@dataclasses.dataclass(frozen=True)
class Queries:
    """Some queries of one relation and side, with their true answers."""

    relation: int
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
    """

    tile: slice
    candidates: int
    own: np.ndarray
    sums: Array
    known_rows: np.ndarray
    known_scores: list[Array]

    def truth(self) -> np.ndarray:
        return np.asarray(self.sums)[0, : len(self.own)]

    def counts(self) -> np.ndarray:
        above, tied = blocks.finite(np.asarray(self.sums)[1:, : len(self.own)]).astype(int)
        rows = self.known_rows
        scores, truth = np.ravel(self.known_scores)[: len(rows)], self.truth()[rows]
        known = [
            np.bincount(x, minlength=len(above)) for x in (rows[scores > truth], rows[scores == truth], rows)
        ]
        return np.array([[above, tied - self.own, self.candidates - self.own], known])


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
        if not 0 < len(candidates) <= self.block or not find(candidates, queries.answers)[1].all():
            # Some block lacks an answer whose score it needs, so the answers are scored first.
            for block in blocks.split(np.unique(queries.answers), self.block):
                for tally in _ahead(self._tallies(queries, block, truth, known)):
                    truth[tally.tile] = tally.truth()
        for block in blocks.split(candidates, self.block):
            for tally in _ahead(self._tallies(queries, block, truth, known)):
                counts[:, :, tally.tile] += tally.counts()
        return counts

    def _tallies(
        self, queries: Queries, block: np.ndarray, truth: np.ndarray, known: Answers
    ) -> Iterator[_Tally]:
        side, relation, anchors = queries.side, queries.relation, queries.anchors
        tiles = blocks.score_tiles(self.fitted, side, relation, anchors, block, self.block, self.tile)
        for tile, scores in tiles:
            answers = queries.answers[tile]
            columns, own = find(block, answers)
            padded = (
                tiling.pad(np.where(own, columns, -1), self.tile, -1),
                tiling.pad(truth[tile], self.tile, 0),
            )
            sums = _sum_up(scores, *padded, len(block))
            rows, others = known.of(np.full(len(answers), relation), anchors[tile])
            columns, present = find(block, others)
            present &= others != answers[rows]
            pieces = (
                tiling.pad(x[present], _KNOWN_AT_ONCE, 0).reshape(-1, _KNOWN_AT_ONCE) for x in (rows, columns)
            )
            picked = [_pick_compiled(scores, *piece) for piece in zip(*pieces, strict=True)]
            yield _Tally(tile, len(block), own, sums, rows[present], picked)


def _ahead(tallies: Iterator[_Tally]) -> Iterator[_Tally]:
    """Sets each tile going before the one before is waited for, so that the device is never idle."""
    return (tally for tally, _ in itertools.pairwise(itertools.chain(tallies, [None])) if tally)


def _pick(scores: Array, rows: Array, columns: Array) -> Array:
    return scores[columns // LANES, rows, columns % LANES]


_pick_compiled = compiling.jit(_pick)


@compiling.jit
def _sum_up(scores: Array, columns: Array, truth: Array, real: Array) -> Array:
    """[3, queries]: the true score, and how many of the first `real` scores are above it and equal to it.

    A score that is not finite makes the count above NaN, since zero times it is.
    """
    truth = jnp.where(columns >= 0, _pick(scores, jnp.arange(len(columns)), columns), truth)[:, None]

    def add(strip: Array, sums: Array) -> Array:
        some = scores[strip]
        marks = jnp.where(some > truth, 1.0, jnp.where(some == truth, _TIE, 0.0)) + 0 * (some + truth)
        return sums + jnp.where(strip * LANES + jnp.arange(LANES) < real, marks, 0)

    tied, above = jnp.divmod(jax.lax.fori_loop(0, len(scores), add, jnp.zeros(scores.shape[1:])), _TIE)
    return jnp.stack([truth[:, 0], above.sum(axis=1), tied.sum(axis=1)])
