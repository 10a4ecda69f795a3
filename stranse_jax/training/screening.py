"""Two wrappers around the step that make a wide batch under a margin loss into many small updates.

Late in training a margin loss is zero for nearly every triple. Scoring a batch costs a third of
differentiating it and writes no rows. So a CPU scores the batch first, and steps only by its active triples:
those with a loss. An accelerator loses more by many small updates than it gains, and takes slices instead.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.graph.answers import Side
from stranse_jax.parallel import tables
from stranse_jax.training.batches import Batch, in_groups
from stranse_jax.training.exchange import Exchange, gather_at_once
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.objective import Objective, on_side
from stranse_jax.training.state import State
from stranse_jax.training.step import Step

_SCORED_AT_ONCE = 512
_MIXED_UPDATE = 32
_WORD = 32


def sliced(step: Step, most: int) -> Step:
    """Takes a batch as several updates, each of whole tiles with about `most` triples on this device."""

    def sliced_step(hyper: Hyper, state: State, batch: Batch) -> tuple[State, Array]:
        def update(state: State, some: Batch) -> tuple[State, Array]:
            return step(hyper, state, some._replace(side=batch.side, pool=batch.pool))

        state, losses = jax.lax.scan(update, state, in_groups(batch, most))
        return state, losses.sum()

    return sliced_step


def screened(step: Step, objective: Objective, exchange: Exchange, update_size: int) -> Step:
    """Steps by a batch's active triples only, `update_size` from one tile at a time, under `pmap`.

    Devices share the scoring, which is most of the work. They then swap ids and all make the same updates.

    Args:
        step: A step that expects every device to have the same batch.
        exchange: Reads the rows that are scored.
    """
    if not objective.loss.sparse or objective.corruption.is_pooled or objective.terms or objective.penalty:
        raise ValueError(
            "screening needs a loss that is zero for learnt triples, with no pool or added terms"
        )
    # Without matrices to share, an update may mix relations.
    parts_at_once = 1 if objective.scorer.has_matrices else max(_MIXED_UPDATE // update_size, 1)

    def screened_step(hyper: Hyper, state: State, batch: Batch) -> tuple[State, Array]:
        if batch.extras or any(x is not None for x in (hyper.l2, hyper.n3, hyper.pull)):
            raise ValueError("screening needs triples that are their ids alone, and no penalty on size")
        losses = _losses(objective, exchange, hyper, state, batch)
        found = gather_at_once((batch.relation, batch.anchor, batch.answers, (losses != 0).astype(jnp.int32)))
        *tiles, active = (jax.lax.collapse(x, 0, 2) for x in found)
        parts = ActiveSet.of(Batch(batch.side, *tiles), active, update_size)
        lengths = state.length("entity"), state.length("relation")

        def update(number: Array, state: State) -> State:
            return step(
                hyper, state, parts.some(number * parts_at_once + jnp.arange(parts_at_once), *lengths)
            )[0]

        updates = (parts.starts[-1] + parts_at_once - 1) // parts_at_once
        return jax.lax.fori_loop(0, updates, update, state), losses.sum()

    return screened_step


def _losses(objective: Objective, exchange: Exchange, hyper: Hyper, state: State, batch: Batch) -> Array:
    """[G, T]: the loss of each triple. A few tiles go at a time, so that their rows stay in the cache."""
    groups = in_groups(batch, _SCORED_AT_ONCE)

    def score(side: Side, group: Batch) -> Array:
        rows = exchange.read(state, objective.row_ids(group))
        return objective.losses(rows, side, hyper, state.length("entity"), group)

    found = on_side(batch.side, lambda side: jax.lax.map(functools.partial(score, side), groups))
    return found.reshape(batch.anchor.shape)


class ActiveSet(NamedTuple):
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
    def of(cls, batch: Batch, active: Array, size: int) -> "ActiveSet":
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
