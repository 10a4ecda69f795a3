"""Leaving out the triples that have nothing to teach.

Late in training a margin loss is zero for nearly every triple. Scoring a batch costs a third of
differentiating it and writes no rows, so a batch is scored first, and only its active triples go on, in
parts of one narrow tile each.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tables
from stranse_jax.graph.answers import Side
from stranse_jax.scorers.base import Params
from stranse_jax.training.batches import Batch
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.objective import Objective, on_side, take_rows

_TRIPLES_AT_ONCE = 512


def losses(objective: Objective, hyper: Hyper, params: Params, batch: Batch) -> Array:
    """[G, T]: the loss of each triple. A few tiles go at a time, so that their rows stay in the cache."""
    tiles, size = batch.anchor.shape
    at_once = max(n for n in range(1, max(_TRIPLES_AT_ONCE // size, 1) + 1) if tiles % n == 0)
    groups = Batch(None, *(x.reshape(-1, at_once, *x.shape[1:]) for x in batch[1:4]))

    def score(side: Side, group: Batch) -> Array:
        return objective.losses(side, hyper, tables.length(params["entity"]), take_rows(params, group), group)

    found = on_side(batch.side, lambda side: jax.lax.map(functools.partial(score, side), groups))
    return found.reshape(tiles, size)


class Parts(NamedTuple):
    """The active triples of a batch, in parts of at most `size` from one tile.

    Attributes:
        counts: [G, T], how many triples of its tile are active, up to and with each.
        starts: [G + 1], the number of each tile's first part, and last how many parts there are.
    """

    batch: Batch
    size: int
    counts: Array
    starts: Array

    @classmethod
    def of(cls, batch: Batch, active: Array, size: int) -> "Parts":
        # As a product with a triangle of ones, the running count is faster on a CPU than `cumsum`.
        counts = active.astype(jnp.float32) @ np.triu(np.ones(2 * active.shape[1:], np.float32))
        parts = (counts[:, -1].astype(jnp.int32) + size - 1) // size
        return cls(batch, size, counts, jnp.cumulative_sum(parts, include_initial=True))

    def part(self, number: Array, padding: int) -> Batch:
        """A batch of one tile."""
        tile = jnp.sum(self.starts[1:] <= number, keepdims=True)
        wanted = (number - self.starts[tile]) * self.size + jnp.arange(self.size)
        relation, anchor, answers, counts = tables.take((*self.batch[1:4], self.counts), tile)
        places = jnp.sum(counts <= wanted[:, None].astype(counts.dtype), axis=1, dtype=counts.dtype)
        ids = (x.take(places.astype(int), axis=1, mode="fill", fill_value=padding) for x in (anchor, answers))
        return Batch(self.batch.side, relation, *ids)
