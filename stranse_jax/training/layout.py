"""Choosing the shape of a batch for a graph and a scorer."""

import math

import numpy as np

from stranse_jax import tiling
from stranse_jax.scorers.base import Scorer
from stranse_jax.training.batches import Corruption, Layout

_TILE_SIZES = (8, 16, 32, 64, 128, 256)
_MOST_WITHOUT_MATRICES = 64
_MOST_SHARING = 128
_SHARING_BATCH_SIZE = 256
_LEAST_SHARING_STEPS = 64
_POOL_COST = 32
_BATCH_SIZE = 512
_WIDE_BATCH_SIZE = 4096
_MOST_OF_ONE_RELATION = 192
_LEAST_STEPS = 16
_LEAST_SCREENED = 20_000
_UPDATE_SHARE = 8
_LEAST_UPDATE_SIZE = 16


def choose_layout(
    scorer: Scorer, counts: np.ndarray, corruption: Corruption, sparse: bool, given: Layout
) -> Layout:
    """Fills in the sizes that are zero in `given`, from the number of triples in each relation.

    The loss is summed, so a relation's step grows with its triples in the batch, and large steps learn worse.
    Batches therefore stay small, and a tile is large only where it has matrices to pay for. A screened
    batch is wide if no relation is common enough to have many triples in it.
    """
    triples = int(counts.sum())
    batch_size = min(_BATCH_SIZE, max(triples // _LEAST_STEPS, _TILE_SIZES[0]))
    entity, relation = (
        sum(math.prod(p.shape) for p in scorer.params[kind].values()) for kind in ("entity", "relation")
    )
    largest = batch_size if relation > 2 * entity else min(batch_size, _MOST_WITHOUT_MATRICES)
    # What a tile costs beyond its triples, counted in triples: its relation's rows, and calling its kernels.
    overhead = (relation / entity / 4 + 16) / max(corruption.negatives, 1)
    if corruption.is_shared:
        batch_size = int(np.clip(triples // _LEAST_SHARING_STEPS, 2 * _TILE_SIZES[0], _SHARING_BATCH_SIZE))
        largest = min(batch_size // 2, _MOST_SHARING)
        overhead = _POOL_COST if relation > 2 * entity else _POOL_COST / 2
    tile_size = tiling.cheapest_size(counts, [size for size in _TILE_SIZES if size <= largest], overhead)
    tile_size = given.tile_size or max(tile_size, given.update_size)
    update_size = tile_size
    # On a small graph, compiling the screen costs more than it saves.
    if sparse and triples >= _LEAST_SCREENED:
        update_size = min(max(tile_size // _UPDATE_SHARE, _LEAST_UPDATE_SIZE), tile_size)
        if counts.max() / triples * _WIDE_BATCH_SIZE <= _MOST_OF_ONE_RELATION:
            batch_size = _WIDE_BATCH_SIZE
    return Layout(tile_size, given.tiles or max(batch_size // tile_size, 1), given.update_size or update_size)


def is_screened(layout: Layout) -> bool:
    return layout.update_size < layout.tile_size


def cpu_devices(layout: Layout) -> int:
    """How many CPU devices are worth their waiting for each other: two, if they screen wide batches."""
    return 2 if is_screened(layout) and layout.tiles * layout.tile_size >= _WIDE_BATCH_SIZE else 1
