"""Choosing the shape of a batch for a graph."""

import numpy as np

from stranse_jax import tiling
from stranse_jax.training.batches import Layout

_TILE_SIZES = (8, 16, 32, 64, 128, 256)
_BATCH_SIZE = 512
_LEAST_STEPS = 16
_LEAST_SCREENED = 20_000


def choose_layout(counts: np.ndarray, dim: int, negatives: int, screened: bool, given: Layout) -> Layout:
    """Fills in the sizes that are zero in `given`, from the number of triples in each relation.

    Batches stay small because the loss is summed: a relation's step grows with its triples in the batch.
    """
    triples = int(counts.sum())
    batch_size = min(_BATCH_SIZE, max(triples // _LEAST_STEPS, _TILE_SIZES[0]))
    # Fetching and updating a tile's matrices costs about as much as scoring `dim` more triples.
    sizes = [size for size in _TILE_SIZES if size <= batch_size]
    tile_size = given.tile_size or max(
        tiling.cheapest_size(counts, sizes, dim / negatives), given.update_size
    )
    # On a small graph, compiling the screen takes longer than it saves.
    update_size = max(tile_size // 4, 1) if screened and triples >= _LEAST_SCREENED else tile_size
    return Layout(tile_size, given.tiles or max(batch_size // tile_size, 1), given.update_size or update_size)
