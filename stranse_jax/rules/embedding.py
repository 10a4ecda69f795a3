"""What the reranker needs of an embedding."""

from collections.abc import Iterator

import numpy as np

from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import tables


def score_rows(
    fitted: Fitted, relation: int, side: Side, anchors: np.ndarray, tile: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Tile after tile of anchors, their scores for all entities."""
    entities = tables.length(fitted.params["entity"])
    size = blocks.block_size(fitted.params, entities)
    parts = [
        blocks.score_tiles(fitted, side, relation, anchors, block, size, tile)
        for block in blocks.split(np.arange(entities, dtype=np.int32), size)
    ]
    for pieces in zip(*parts, strict=True):
        rows = pieces[0][0]
        strips = np.concatenate([np.asarray(strips).swapaxes(0, 1) for _, strips in pieces], axis=1)
        yield (
            rows,
            blocks.finite(np.ascontiguousarray(strips.reshape(tile, -1)[: len(anchors[rows]), :entities])),
        )
