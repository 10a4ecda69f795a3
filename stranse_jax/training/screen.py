"""Leaving out the triples that have nothing to teach.

Late in training a margin loss is zero for nearly every triple. Scoring a batch costs a third of
differentiating it and writes no rows, so a batch is scored first, and only its active triples go on, in
parts of one narrow tile each.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tables
from stranse_jax.training.batches import Batch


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

    def part(self, number: Array, padding: tuple[int, int]) -> Batch:
        """A batch of one tile. It is all padding for a number that no part has."""
        tile = jnp.sum(self.starts[1:] <= number, keepdims=True)
        exists = (number >= 0) & (number < self.starts[-1])
        wanted = (number - self.starts[tile]) * self.size + jnp.arange(self.size)
        relation, anchor, answers, counts = tables.take((*self.batch[1:], self.counts), tile)
        places = jnp.sum(counts <= wanted[:, None].astype(counts.dtype), axis=1, dtype=counts.dtype)
        real, places = exists & (places < counts.size), places.astype(jnp.int32)
        no_entity, no_relation = padding
        return Batch(
            self.batch.side,
            jnp.where(exists, relation, no_relation),
            jnp.where(real[None], anchor.take(places, axis=1, mode="clip"), no_entity),
            jnp.where(real[None, :, None], answers.take(places, axis=1, mode="clip"), no_entity),
        )
