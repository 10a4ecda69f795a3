"""Leaving out the triples that have nothing to teach.

Late in training a margin loss is zero for nearly every triple. Scoring a batch costs a third of
differentiating it and writes no rows, so a batch is scored first, and only its active triples go on, in
small parts that each come from one tile.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.graph.answers import Side
from stranse_jax.parallel import tables
from stranse_jax.scorers.base import Params
from stranse_jax.training.batches import Batch
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.objective import Objective, on_side, take_rows

_TRIPLES_AT_ONCE = 512
_WORD = 32


def in_groups(batch: Batch, most: int) -> Batch:
    """The tiles in equal groups along a new first axis, each of `most` triples at most, or else one tile."""
    tiles, size = batch.anchor.shape
    at_once = max(n for n in range(1, max(most // size, 1) + 1) if tiles % n == 0)
    return Batch(None, *(x.reshape(-1, at_once, *x.shape[1:]) for x in batch[1:4]))


def losses(objective: Objective, hyper: Hyper, params: Params, batch: Batch) -> Array:
    """[G, T]: the loss of each triple. A few tiles go at a time, so that their rows stay in the cache."""
    groups = in_groups(batch, _TRIPLES_AT_ONCE)

    def score(side: Side, group: Batch) -> Array:
        return objective.losses(side, hyper, tables.length(params["entity"]), take_rows(params, group), group)

    found = on_side(batch.side, lambda side: jax.lax.map(functools.partial(score, side), groups))
    return found.reshape(batch.anchor.shape)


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
        counts = _running_count(active)
        parts = (counts[:, -1] + size - 1) // size
        return cls(batch, size, counts, jnp.cumulative_sum(parts, include_initial=True))

    def some(self, numbers: Array, entities: int, relations: int) -> Batch:
        """A batch with a tile for each of these parts. Past the last part, it is padding."""
        tiles = jnp.sum(self.starts[None, 1:] <= numbers[:, None], axis=1, dtype=jnp.int32)
        starts, counts = tables.take((self.starts, self.counts), tiles)
        wanted = (numbers - starts)[:, None] * self.size + jnp.arange(self.size)[None]
        places = jnp.sum(counts[:, None] <= wanted[..., None], axis=2, dtype=jnp.int32)
        anchor, answers = (
            x.at[tiles[:, None], places].get(mode="fill", fill_value=entities, wrap_negative_indices=False)
            for x in (self.batch.anchor, self.batch.answers)
        )
        relation = self.batch.relation.at[tiles].get(mode="fill", fill_value=relations)
        return Batch(self.batch.side, relation, anchor, answers)


def _running_count(marks: Array) -> Array:
    """`cumsum` of [G, T] zeros and ones. A CPU is far faster at counting the bits of words."""
    tiles, size = marks.shape
    bits = np.uint32(1) << np.arange(_WORD, dtype=np.uint32)[None, None]
    marks = jnp.pad(marks.astype(bool), ((0, 0), (0, -size % _WORD))).reshape(tiles, -1, _WORD)
    words = jnp.sum(jnp.where(marks, bits, np.uint32(0)), axis=2)
    own = jax.lax.population_count(words).astype(jnp.int32)
    within = jax.lax.population_count(words[..., None] & (bits | (bits - 1))).astype(jnp.int32)
    return ((own.cumsum(axis=1) - own)[..., None] + within).reshape(tiles, -1)[:, :size]
