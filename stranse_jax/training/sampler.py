"""An epoch of training triples, shuffled, tiled by relation and given their negatives."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from stranse_jax import tiling
from stranse_jax.graph import statistics
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.training.batches import Batch, Corruption, Layout
from stranse_jax.training.negatives import Negatives
from stranse_jax.training.pairs import Pairs
from stranse_jax.training.pools import Pools, once_each
from stranse_jax.training.terms import Term

_MOST_SPAN_VALUES = 1 << 23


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
    """Makes epochs. Each holds every training triple once, in `spans` stacks of `steps` batches.

    Args:
        reciprocal: A head query becomes a tail query of the relation's inverse, whose id is R higher.
        links: Batches carry link evidence.
        noise: Each tile carries a random key.
    """

    def __init__(
        self,
        graph: Graph,
        layout: Layout,
        corruption: Corruption,
        terms: Sequence[Term] = (),
        *,
        reciprocal: bool = False,
        links: bool = False,
        noise: bool = False,
    ) -> None:
        self._layout, self._corruption, self._reciprocal, self._noise = layout, corruption, reciprocal, noise
        self._entities, self._relations = len(graph.entities), len(graph.relations)
        self._head_rates = HEAD_RATES[corruption.sampling](graph)
        self._columns = np.ascontiguousarray(graph.train.T)
        # NumPy sorts keys of 16 bits or fewer in linear time.
        self._sort_keys = self._columns[RELATION].astype(np.min_scalar_type(self._relations))
        self._negatives = [
            Negatives(graph.train, side, self._entities) for side in Side if corruption.negatives
        ]
        loops = graph.train[self._columns[HEAD] == self._columns[TAIL]]
        self._loops = self._loop_keys(loops[:, RELATION], loops[:, HEAD])
        self._pools = Pools(graph, corruption) if corruption.is_shared else None
        mask = corruption.mask and corruption.is_shared
        self._pairs = Pairs(graph, mask, links) if mask or links else None
        self._terms = {term.name: term.prepare(graph) for term in terms}
        counts = np.bincount(self._columns[RELATION], minlength=self._relations)
        self._tile_relations, self._slots = tiling.places(counts, layout.tile_size)
        # Room for both sides to end in a batch that is part empty.
        steps = (len(self._tile_relations) + 2 * layout.tiles - 2) // layout.tiles
        self.spans = -(-steps // max(_MOST_SPAN_VALUES // self._values_per_batch(), 1))
        self.steps = -(-steps // self.spans)

    def epoch(self, seed: Sequence[int], done: int = 0) -> Iterator[Batch]:
        """The spans of one epoch after the first `done`, each with its batches stacked along a first axis."""
        rng = np.random.default_rng(seed)
        triples = self._shuffled_tiles(rng)
        sides, tiles = self._deal(rng)
        for span in range(done, self.spans):
            yield self._span(np.random.default_rng([*seed, 1 + span]), triples, sides[span], tiles[span])

    def _values_per_batch(self) -> int:
        """About how many numbers a batch takes on the host."""
        size, corruption = self._layout.tile_size, self._corruption
        pool = (self._pools.size if self._pools else 0) + size * corruption.tile
        own = size * (3 + corruption.negatives + 8 * len(self._terms))
        return self._layout.tiles * (own + pool + (size * pool // 4 if self._pairs else 0))

    def _shuffled_tiles(self, rng: np.random.Generator) -> np.ndarray:
        """[tiles + 1, T]: positions in the training set, and −1 for padding. The last tile is empty."""
        order = rng.permutation(len(self._slots))
        tiles = np.full((len(self._tile_relations) + 1) * self._layout.tile_size, -1)
        tiles[self._slots] = order.take(np.argsort(self._sort_keys.take(order), kind="stable"))
        return tiles.reshape(-1, self._layout.tile_size)

    def _deal(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws a side for each tile. Returns, by span, each batch's side and its tiles, with −1 for none."""
        width, steps = self._layout.tiles, self.spans * self.steps
        drawn = (rng.random(len(self._tile_relations)) >= self._head_rates[self._tile_relations]).astype(int)
        batch_sides, slots = tiling.places(np.bincount(drawn, minlength=len(Side)), width)
        order = rng.permutation(steps)
        sides, tiles = np.zeros(steps, np.int32), np.full(steps * width, -1)
        sides[order[: len(batch_sides)]] = batch_sides
        tiles[order[slots // width] * width + slots % width] = np.argsort(drawn + rng.random(len(drawn)))
        return sides.reshape(self.spans, -1), tiles.reshape(self.spans, -1)

    def _span(
        self, rng: np.random.Generator, triples: np.ndarray, sides: np.ndarray, tiles: np.ndarray
    ) -> Batch:
        width, corruption = self._layout.tiles, self._corruption
        triples, tile_sides = triples[tiles], sides.repeat(width)
        relation = np.where(tiles < 0, self._relations, self._tile_relations[tiles]).astype(np.int32)
        anchor = np.empty(triples.shape, np.int32)
        answers = np.empty((*triples.shape, 1 + corruption.negatives + corruption.own), np.int32)
        for side in Side:
            own = np.flatnonzero(tile_sides == side)
            anchor[own], answers[own] = self._corrupt(rng, relation[own], triples[own], side)
        drawn = self._pools.draw(rng, self.steps) if self._pools else None
        extras = self._extras(tile_sides, relation, anchor, answers, drawn)
        if self._noise:
            extras["key"] = rng.integers(1 << 32, size=len(tiles), dtype=np.uint32)
        others = {}
        for name, draw in self._terms.items():
            ids, extras[name] = draw(rng, relation, triples)
            others[name] = self._directed(ids, tile_sides)
        by_tile = (self._directed(relation, tile_sides), anchor, answers, others, extras)
        relation, anchor, answers, others, extras = jax.tree.map(
            lambda x: x.reshape(self.steps, width, *x.shape[1:]), by_tile
        )
        return Batch(None if self._reciprocal else sides, relation, anchor, answers, drawn, others, extras)

    def _corrupt(
        self, rng: np.random.Generator, relation: np.ndarray, tiles: np.ndarray, side: Side
    ) -> tuple[np.ndarray, np.ndarray]:
        count, anchors = self._corruption.negatives, self._columns[side.anchor].take(tiles)
        answers = np.empty((*tiles.shape, 1 + count + self._corruption.own), np.int32)
        answers[..., 0] = self._columns[side.answer].take(tiles)
        if count:
            answers[..., 1 : 1 + count] = (
                self._negatives[side].draw(rng, tiles.repeat(count)).reshape(*tiles.shape, count)
            )
        if self._corruption.own:
            is_true = np.isin(self._loop_keys(relation[:, None], anchors), self._loops)
            answers[..., -1] = np.where(is_true, self._entities, anchors)
        padding = np.nonzero(tiles < 0)
        anchors[padding], answers[padding] = self._entities, self._entities
        return anchors, answers

    def _extras(
        self,
        sides: np.ndarray,
        relation: np.ndarray,
        anchor: np.ndarray,
        answers: np.ndarray,
        drawn: np.ndarray | None,
    ) -> dict[str, Any]:
        extras, pool = {}, np.empty((len(relation), 0), np.int32)
        if self._pools and drawn is not None:
            in_tile = answers[:, : None if self._corruption.tile else 0, 0]
            pool, real = (
                np.hstack([in_tile, drawn.repeat(self._layout.tiles, axis=0)]),
                anchor < self._entities,
            )
            extras["log_weights"] = weights = np.empty(pool.shape, np.float32)
            for side in Side:
                own = np.flatnonzero(sides == side)
                weights[own] = self._pools.log_weights(side, relation[own], pool[own], real[own].sum(axis=1))
            # An answer that a tile has several times stands once, for all of them.
            if self._corruption.tile:
                pool[:, : real.shape[1]], copies = once_each(in_tile, self._entities)
                weights[:, : real.shape[1]] += np.log(
                    copies, where=copies > 0, out=np.full(copies.shape, -np.inf)
                )
        return extras | (self._pairs.describe(sides, relation, anchor, answers, pool) if self._pairs else {})

    def _directed(self, relations: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """Relation ids by tile, as rows of the table that the update holds."""
        if not self._reciprocal:
            return relations
        inverse = (sides == Side.HEAD).reshape(-1, *[1] * (relations.ndim - 1)) | (
            relations == self._relations
        )
        return relations + inverse * np.int32(self._relations)

    def _loop_keys(self, relations: np.ndarray, entities: np.ndarray) -> np.ndarray:
        return relations.astype(np.int64) * self._entities + entities
