"""Choosing the shape of a batch for a graph and a scorer."""

import math

import numpy as np

from stranse_jax import tiling
from stranse_jax.scorers.base import Scorer
from stranse_jax.training.batches import Corruption, Layout

_TILE_SIZES = (8, 16, 32, 64, 128, 256, 512)
_MOST_WITHOUT_MATRICES = 64
_MOST_UNSCREENED = 256
_MOST_POOLED = 128
_POOLED_BATCH_SIZE = 256
_LEAST_POOLED_STEPS = 64
_LARGE_POOL_BATCH_SIZE = 1024
_MOST_WITH_LARGE_POOL = 16
_POOL_COST = 32
_BATCH_SIZE = 512
_SCREENED_BATCH_SIZE = 4096
_MOST_OF_ONE_RELATION = 192
_LEAST_STEPS = 16
_LEAST_SCREENED = 20_000
_UPDATE_SHARE = 3 / 32
_LEAST_UPDATE_SIZE = 12
_MOST_COPIED = 1 << 27
_WIDE_BATCH_SIZE = 16_384
_LEAST_WIDE_STEPS = 32
_USUAL_DEVICES = 8


def choose_layout(
    scorer: Scorer, counts: np.ndarray, corruption: Corruption, sparse: bool, given: Layout, devices: int = 1
) -> Layout:
    """Fills in the sizes that are zero in `given`, from the number of triples in each relation."""
    if given.platform == "cpu":
        return _for_cpu(scorer, counts, corruption, sparse, given)
    return _for_accelerators(scorer, counts, sparse, given, devices)


def wide_batch_size(triples: int) -> int:
    """The triples in an accelerator's update: a power of two that leaves an epoch about 32 updates or more.

    >>> wide_batch_size(5000), wide_batch_size(272_115), wide_batch_size(10**8)
    (128, 8192, 16384)
    """
    return min(2 ** round(math.log2(max(triples / _LEAST_WIDE_STEPS, 1))), _WIDE_BATCH_SIZE)


def _for_accelerators(
    scorer: Scorer, counts: np.ndarray, sparse: bool, given: Layout, devices: int
) -> Layout:
    """An update takes as many kernels for 64 tiles as for 2, so batches are wide, and never screened.

    Up to eight devices get the same batches. Each of more, or of an odd number, still gets as many tiles.
    """
    batch_size = wide_batch_size(int(counts.sum()))
    if sparse:  # The margin loss goes with plain SGD, whose step grows with the batch.
        batch_size = min(batch_size, max_triples_per_update(counts))
    largest = max(min(batch_size // max(devices, _USUAL_DEVICES), _MOST_POOLED), _TILE_SIZES[0])
    sizes = [size for size in _TILE_SIZES if size <= largest]
    tile_size = tiling.cheapest_size(counts, sizes, _POOL_COST / (2 if scorer.has_matrices else 4))
    tile_size = given.tile_size or max(tile_size, given.update_size)
    tiles = given.tiles or -(-max(batch_size // tile_size, _USUAL_DEVICES) // devices) * devices
    return Layout(tile_size, tiles, given.update_size or tile_size, given.platform)


def _for_cpu(
    scorer: Scorer, counts: np.ndarray, corruption: Corruption, sparse: bool, given: Layout
) -> Layout:
    """A relation's step grows with its triples in an update, and large steps learn worse.

    Batches therefore stay small, and a tile is large only where it has matrices to pay for. A screened
    batch can be wide, since it makes many updates.
    """
    triples = int(counts.sum())
    # On a small graph, compiling the screen costs more than it saves.
    screened = sparse and triples >= _LEAST_SCREENED
    batch_size = _SCREENED_BATCH_SIZE if screened else _BATCH_SIZE
    batch_size = min(batch_size, max(triples // _LEAST_STEPS, _TILE_SIZES[0]))
    largest = min(batch_size, _BATCH_SIZE if screened else _MOST_UNSCREENED)
    largest = largest if scorer.has_matrices else min(largest, _MOST_WITHOUT_MATRICES)
    # What a tile costs beyond its triples, counted in triples: its relation's rows, and calling its kernels.
    overhead = (scorer.width("relation") / scorer.width("entity") / 4 + 16) / max(corruption.negatives, 1)
    if corruption.is_pooled:
        batch_size = int(np.clip(triples // _LEAST_POOLED_STEPS, 2 * _TILE_SIZES[0], _POOLED_BATCH_SIZE))
        largest = min(batch_size // 2, _MOST_POOLED)
        overhead = _POOL_COST if scorer.has_matrices else _POOL_COST / 2
        is_large = corruption.all_entities or corruption.uniform + corruption.frequent > _POOLED_BATCH_SIZE
        if is_large and not scorer.has_matrices:
            # Fetching and updating a large pool costs as much as scoring a few hundred triples against it.
            batch_size = int(np.clip(triples // _LEAST_POOLED_STEPS, batch_size, _LARGE_POOL_BATCH_SIZE))
            largest = min(largest, _MOST_WITH_LARGE_POOL)  # So each negative meets many relations.
    tile_size = tiling.cheapest_size(counts, [size for size in _TILE_SIZES if size <= largest], overhead)
    tile_size = given.tile_size or max(tile_size, given.update_size)
    update_size = tile_size
    if screened:
        update_size = max(int(tile_size * _UPDATE_SHARE), _LEAST_UPDATE_SIZE) if scorer.has_matrices else 1
    update_size = given.update_size or min(update_size, tile_size)
    if update_size == tile_size and not corruption.is_pooled:
        batch_size = min(batch_size, max_triples_per_update(counts))
    return Layout(tile_size, given.tiles or max(batch_size // tile_size, 1), update_size)


def max_triples_per_update(counts: np.ndarray) -> int:
    """How many triples one update may sum: more, if no relation is common enough to have many among them."""
    rare = counts.max() * _SCREENED_BATCH_SIZE <= _MOST_OF_ONE_RELATION * counts.sum()
    return _SCREENED_BATCH_SIZE if rare else _BATCH_SIZE


def cpu_devices(layout: Layout, scorer: Scorer, corruption: Corruption, values: int) -> int:
    """How many CPU devices are worth their waiting for each other, and their copies of a model's `values`.

    Two are, for batches that take much arithmetic and leave little to exchange.
    """
    triples, is_screened = layout.tiles * layout.tile_size, layout.is_screened
    if corruption.is_pooled:
        is_heavy = triples >= _POOLED_BATCH_SIZE and not corruption.negatives
    else:
        is_heavy = is_screened and triples >= _SCREENED_BATCH_SIZE and scorer.has_matrices
    return 2 if is_heavy and layout.tiles > 1 and values <= _MOST_COPIED else 1
