"""An epoch of training triples, shuffled, tiled by relation and given their negatives."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stranse_jax import tiling
from stranse_jax.graph import statistics
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.training.negatives import Negatives


class Batch(NamedTuple):
    """G tiles of T triples. A tile shares a relation, so its matrices are fetched once and multiply in bulk.

    An id equal to its table's length is padding.

    Attributes:
        side: The `Side` that is corrupted, in all tiles.
        relation: [G].
        anchor: [G, T], the entity that stays.
        answers: [G, T, 1 + N], the true entity of the other side and N false ones.
    """

    side: Any
    relation: Any
    anchor: Any
    answers: Any


@dataclasses.dataclass(frozen=True)
class Layout:
    """The shape of a batch.

    Attributes:
        tile_size: T, the triples in a tile.
        tiles: G, the tiles in a batch, over all devices.
        update_size: The triples of a tile that one update takes, when those without loss are left out.
    """

    tile_size: int
    tiles: int
    update_size: int


def _bernoulli(graph: Graph) -> np.ndarray:
    """`tph / (tph + hpt)`, which corrupts more often the side with fewer true answers (Wang et al., 2014)."""
    tph = statistics.tails_per_head(graph.train, len(graph.relations))
    hpt = statistics.heads_per_tail(graph.train, len(graph.relations))
    return tph / np.maximum(tph + hpt, 1)


HEAD_RATES: dict[str, Callable[[Graph], np.ndarray]] = {
    "bernoulli": _bernoulli,
    "even": lambda graph: np.full(len(graph.relations), 0.5),
}
"""For each kind of sampling, how often each relation has its head corrupted, and not its tail."""


class Sampler:
    """Makes epochs. Each holds every training triple once, and all have the same shape."""

    def __init__(self, graph: Graph, layout: Layout, sampling: str, negatives: int) -> None:
        self._layout, self._count = layout, negatives
        self._entities, self._relations = len(graph.entities), len(graph.relations)
        self._head_rates = HEAD_RATES[sampling](graph)
        self._columns = np.ascontiguousarray(graph.train.T)
        # NumPy sorts keys of 16 bits or fewer in linear time.
        self._sort_keys = self._columns[RELATION].astype(np.min_scalar_type(self._relations))
        self._negatives = [Negatives(graph.train, side, self._entities) for side in Side]
        counts = np.bincount(self._columns[RELATION], minlength=self._relations)
        self._tile_relations, self._slots = tiling.places(counts, layout.tile_size)
        # Room for both sides to end in a batch that is part empty.
        self.steps = (len(self._tile_relations) + 2 * layout.tiles - 2) // layout.tiles

    def epoch(self, rng: np.random.Generator) -> Batch:
        """The batches of one epoch, stacked along a first axis."""
        triples = self._shuffled_tiles(rng)
        sides, places = self._deal(rng)
        size, total = self._layout.tile_size, self.steps * self._layout.tiles
        relation = np.full(total, self._relations, np.int32)
        anchor = np.full((total, size), self._entities, np.int32)
        answers = np.full((total, size, 1 + self._count), self._entities, np.int32)
        relation[places] = self._tile_relations
        for side in Side:
            tiles = np.flatnonzero(sides[places // self._layout.tiles] == side)
            anchor[places[tiles]], answers[places[tiles]] = self._corrupt(rng, triples[tiles], side)
        stacked = (x.reshape(self.steps, -1, *x.shape[1:]) for x in (relation, anchor, answers))
        return Batch(sides, *stacked)

    def _shuffled_tiles(self, rng: np.random.Generator) -> np.ndarray:
        """[tiles, T]: positions in the training set, and −1 for padding."""
        order = rng.permutation(len(self._slots))
        tiles = np.full(len(self._tile_relations) * self._layout.tile_size, -1)
        tiles[self._slots] = order.take(np.argsort(self._sort_keys.take(order), kind="stable"))
        return tiles.reshape(-1, self._layout.tile_size)

    def _deal(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws a side for each tile. Returns each batch's side, and each tile's place among the batches."""
        width = self._layout.tiles
        drawn = (rng.random(len(self._tile_relations)) >= self._head_rates[self._tile_relations]).astype(int)
        batch_sides, slots = tiling.places(np.bincount(drawn, minlength=len(Side)), width)
        order = rng.permutation(self.steps)
        sides = np.zeros(self.steps, np.int32)
        sides[order[: len(batch_sides)]] = batch_sides
        places = np.empty_like(slots)
        places[np.argsort(drawn + rng.random(len(drawn)))] = order[slots // width] * width + slots % width
        return sides, places

    def _corrupt(self, rng: np.random.Generator, tiles: np.ndarray, side: Side) -> tuple[np.ndarray, ...]:
        false = self._negatives[side].draw(rng, tiles.repeat(self._count))
        answers = np.empty((*tiles.shape, 1 + self._count), np.int32)
        answers[..., 0] = self._columns[side.answer].take(tiles)
        answers[..., 1:] = false.reshape(*tiles.shape, self._count)
        anchors = self._columns[side.anchor].take(tiles)
        padding = np.nonzero(tiles < 0)
        anchors[padding], answers[padding] = self._entities, self._entities
        return anchors, answers
