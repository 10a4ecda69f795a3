"""What a step is given, and its shape."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np


class Batch(NamedTuple):
    """G tiles of T triples. A tile shares a relation, so its matrices are fetched once and multiply in bulk.

    An id equal to its table's length is padding.

    Attributes:
        side: The `Side` that is corrupted, in all tiles. None for a reciprocal model, which is asked for
            tails only, under relation ids that count its inverses too.
        relation: [G].
        anchor: [G, T], the entity that stays.
        answers: [G, T, 1 + N], the true entity of the other side and N negatives.
        pool: [M], negatives for every triple, or None.
        others: [G, ...], the ids of more relations, under the name of the loss term that reads their rows.
        extras: [G, ...], whatever else a tile needs, by name.
        tile_pool: [G, M], in place of `pool` where each tile has its own.
    """

    side: Any
    relation: Any
    anchor: Any
    answers: Any
    pool: Any = None
    others: Any = None
    extras: Any = None
    tile_pool: Any = None


TILE_AXES = Batch(None, 0, 0, 0, None, 0, 0, 0)
"""Which fields of a batch go by tile: the `in_axes` of a `vmap` over tiles, or of a `pmap` over devices."""


def shard_batches(batches: Batch, devices: int, entities: int, relations: int) -> Batch:
    """Shares each of some stacked batches' tiles out evenly, with empty tiles to fill up.

    The fields that go by tile get a first axis over the devices, as `pmap` takes them under `TILE_AXES`.
    """

    def shard(padding: int, tree: Any) -> Any:
        def one(x: np.ndarray) -> np.ndarray:
            if missing := -x.shape[1] % devices:
                x = np.hstack([x, np.full((len(x), missing, *x.shape[2:]), padding, x.dtype)])
            return x.reshape(len(x), devices, x.shape[1] // devices, *x.shape[2:]).swapaxes(0, 1)

        return jax.tree.map(one, tree)

    relation, others = shard(relations, (batches.relation, batches.others))
    anchor, answers, tile_pool = shard(entities, (batches.anchor, batches.answers, batches.tile_pool))
    extras = shard(0, batches.extras)
    return Batch(batches.side, relation, anchor, answers, batches.pool, others, extras, tile_pool)


def in_groups(batch: Batch, most: int) -> Batch:
    """A batch's tiles in equal groups along a new first axis, each of `most` triples at most, or one tile."""
    tiles, size = batch.anchor.shape
    at_once = max(n for n in range(1, max(most // size, 1) + 1) if tiles % n == 0)
    by_tile = batch._replace(side=None, pool=None)
    return jax.tree.map(lambda x: x.reshape(-1, at_once, *x.shape[1:]), by_tile)


@dataclasses.dataclass(frozen=True)
class Layout:
    """The shape of a batch.

    Attributes:
        tile_size: T, the triples in a tile.
        tiles: G, the tiles in a batch, over all devices.
        update_size: If this is less than a tile, triples without a loss are left out, and an update takes
            this many of a tile's others. 0 is a whole tile.
        platform: The one that the batches are made for. Any can run them.
    """

    tile_size: int
    tiles: int
    update_size: int = 0
    platform: str = "cpu"

    @property
    def is_screened(self) -> bool:
        return 0 < self.update_size < self.tile_size


@dataclasses.dataclass(frozen=True)
class Corruption:
    """Where negatives come from.

    Attributes:
        sampling: One of `sampler.HEAD_RATES`, which decides whether the head or the tail is corrupted.
        negatives: How many are drawn for each triple.
        anchor_as_negative: The query's own entity is one more, unless that makes a training triple.
        uniform, frequent: Drawn once for a whole batch: distinct ones, and ones by their number of triples.
        tile: The true answers of a tile's other triples, which cost nothing to fetch or map.
        mask: A pooled negative is left out for a query that train has it as an answer to.
        all_entities: The pool is every entity, in order.
        sampler: Draws each triple's negatives, as `negatives.uniform_negatives` does by default.
        per_tile: `uniform` and `frequent` are drawn for each tile. A large batch learns better that way.
    """

    sampling: str = "even"
    negatives: int = 1
    anchor_as_negative: bool = False
    uniform: int = 0
    frequent: int = 0
    tile: bool = False
    mask: bool = False
    all_entities: bool = False
    sampler: Callable[..., Any] | None = None
    per_tile: bool = False

    @property
    def is_pooled(self) -> bool:
        """Whether triples share negatives."""
        return bool(self.uniform or self.frequent or self.tile or self.all_entities)
