"""An epoch of training triples, shuffled, tiled by relation and given their negatives."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from stranse_jax import tiling
from stranse_jax.graph import statistics
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, pair_keys, spread
from stranse_jax.parallel import platforms
from stranse_jax.training.batches import Batch, Corruption, Layout
from stranse_jax.training.link_features import PairLookup
from stranse_jax.training.negatives import checked, uniform_negatives
from stranse_jax.training.pools import Pools, once_each
from stranse_jax.training.terms import Term

_MOST_DISPATCH_VALUES = 1 << 23
_DISPATCH_POOL = 256
_LEAST_DISPATCH_STEPS = 16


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


class Shuffle(NamedTuple):
    """The order of one epoch, from which each of its dispatches can be made apart from the others.

    Attributes:
        order: Positions in the training set, shuffled within each relation.
        sides, tiles: By dispatch, each batch's side and its tiles, with −1 for none.
    """

    seed: Sequence[int]
    order: np.ndarray
    sides: np.ndarray
    tiles: np.ndarray


class Sampler:
    """Makes epochs. Each holds every training triple once, in `dispatches` stacks of batches.

    A dispatch is such a stack, of `steps_per_dispatch` batches, which one call hands to the devices.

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
        self._train = np.ascontiguousarray(graph.train)
        if corruption.sampler:
            self._draw_own = checked(corruption.sampler(graph), self._entities)
        elif corruption.negatives:
            self._draw = uniform_negatives(graph)
        loops = graph.train[graph.train[:, HEAD] == graph.train[:, TAIL]]
        self._loops = self._loop_keys(loops[:, RELATION], loops[:, HEAD])
        self._pools = (
            Pools(graph, corruption) if corruption.is_pooled and not corruption.all_entities else None
        )
        mask = corruption.mask and corruption.is_pooled
        self._pairs = PairLookup(graph, mask, links) if mask or links else None
        self._terms = {term.name: term.prepare(graph) for term in terms}
        counts = np.bincount(graph.train[:, RELATION], minlength=self._relations)
        tiles, self._ends = -(-counts // layout.tile_size), np.cumsum(counts)
        # Order matters only to a relation that has several tiles.
        self._shuffled = np.stack([self._ends - counts, self._ends], axis=1)[tiles > 1].tolist()
        self._tile_relations, places = spread(np.zeros_like(tiles), tiles)
        self._tile_starts = (self._ends - counts)[self._tile_relations] + places * layout.tile_size
        # Room for both sides to end in a batch that is part empty.
        steps = (len(self._tile_relations) + 2 * layout.tiles - 2) // layout.tiles
        heavy = max(self._entities // _DISPATCH_POOL, 1) if corruption.all_entities else 1
        triples = platforms.dispatch_triples(layout.platform) // heavy
        most = max(triples // (layout.tiles * layout.tile_size), _LEAST_DISPATCH_STEPS)
        self.dispatches = -(-steps // max(min(most, _MOST_DISPATCH_VALUES // self._values_per_batch()), 1))
        self.steps_per_dispatch = -(-steps // self.dispatches)
        if self._pairs and links:
            self._pairs.make_room(self.dispatch(self.shuffle([0]), 0).extras["links"])

    def epoch(self, seed: Sequence[int], done: int = 0) -> Iterator[Batch]:
        """The dispatches of one epoch after the first `done`."""
        shuffle = self.shuffle(seed)
        return (self.dispatch(shuffle, number) for number in range(done, self.dispatches))

    def shuffle(self, seed: Sequence[int]) -> Shuffle:
        """Train is sorted by relation, so each is shuffled where it lies, and mostly within the cache."""
        rng, order = np.random.default_rng(seed), np.arange(len(self._train), dtype=np.uint32)
        for start, end in self._shuffled:
            rng.shuffle(order[start:end])
        return Shuffle(seed, order, *self._deal(rng))

    def dispatch(self, shuffle: Shuffle, number: int) -> Batch:
        """Batches stacked along a first axis. Each dispatch has a random key of its own."""
        tiles = shuffle.tiles[number]
        places = self._tile_starts[tiles, None] + np.arange(self._layout.tile_size)
        real = (places < self._ends[self._tile_relations[tiles], None]) & (tiles[:, None] >= 0)
        triples = np.where(real, shuffle.order.take(places, mode="clip"), np.int64(-1))
        rng = np.random.default_rng([*shuffle.seed, 1 + number])
        return self._dispatch(rng, triples, shuffle.sides[number], tiles)

    def _values_per_batch(self) -> int:
        """About how many numbers a batch takes on the host."""
        size, corruption = self._layout.tile_size, self._corruption
        pool = (self._pools.size if self._pools else 0) + size * corruption.tile
        pool += self._entities * (corruption.all_entities and self._pairs is not None)
        own = size * (3 + corruption.negatives + 8 * len(self._terms))
        return self._layout.tiles * (own + pool + (size * pool // 4 if self._pairs else 0))

    def _deal(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws a side for each tile. Gives, by dispatch, each batch's side and tiles, with −1 for none."""
        width, steps = self._layout.tiles, self.dispatches * self.steps_per_dispatch
        drawn = (rng.random(len(self._tile_relations)) >= self._head_rates[self._tile_relations]).astype(int)
        batch_sides, slots = tiling.places(np.bincount(drawn, minlength=len(Side)), width)
        order = rng.permutation(steps)
        sides, tiles = np.zeros(steps, np.int32), np.full(steps * width, -1)
        sides[order[: len(batch_sides)]] = batch_sides
        tiles[order[slots // width] * width + slots % width] = np.argsort(drawn + rng.random(len(drawn)))
        return sides.reshape(self.dispatches, -1), tiles.reshape(self.dispatches, -1)

    def _dispatch(
        self, rng: np.random.Generator, triples: np.ndarray, sides: np.ndarray, tiles: np.ndarray
    ) -> Batch:
        width, corruption = self._layout.tiles, self._corruption
        tile_sides = sides.repeat(width)
        relation = np.where(tiles < 0, self._relations, self._tile_relations[tiles]).astype(np.int32)
        anchor = np.empty(triples.shape, np.int32)
        answers = np.empty(
            (*triples.shape, 1 + corruption.negatives + corruption.anchor_as_negative), np.int32
        )
        for side in Side:
            own = np.flatnonzero(tile_sides == side)
            anchor[own], answers[own] = self._corrupt(rng, relation[own], triples[own], side)
        pool = drawn = None
        if self._pools and corruption.per_tile:
            drawn = self._pools.draw(rng, len(tiles))
        elif self._pools:
            pool = self._pools.draw(rng, self.steps_per_dispatch)
            drawn = pool.repeat(width, axis=0)
        extras = self._extras(tile_sides, relation, anchor, answers, drawn)
        if self._noise:
            extras["key"] = rng.integers(1 << 32, size=len(tiles), dtype=np.uint32)
        others = {}
        for name, draw in self._terms.items():
            ids, extras[name] = draw(rng, relation, triples)
            others[name] = self._directed(ids, tile_sides)
        relation, tile_pool = self._directed(relation, tile_sides), drawn if pool is None else None
        by_tile = Batch(None, relation, anchor, answers, None, others, extras, tile_pool)
        stacked = jax.tree.map(lambda x: x.reshape(self.steps_per_dispatch, width, *x.shape[1:]), by_tile)
        return stacked._replace(side=None if self._reciprocal else sides, pool=pool)

    def _corrupt(
        self, rng: np.random.Generator, relation: np.ndarray, tiles: np.ndarray, side: Side
    ) -> tuple[np.ndarray, np.ndarray]:
        # NumPy takes single numbers several times faster than rows.
        count, numbers, starts = self._corruption.negatives, self._train.ravel(), 3 * tiles
        anchors = numbers[side.anchor :].take(starts, mode="clip")
        answers = np.empty((*tiles.shape, 1 + count + self._corruption.anchor_as_negative), np.int32)
        answers[..., 0] = numbers[side.answer :].take(starts, mode="clip")
        if count and self._corruption.sampler:  # A user's function is spared the padding.
            real = tiles >= 0
            relations = np.broadcast_to(relation[:, None], tiles.shape)[real]
            answers[real, 1 : 1 + count] = self._draw_own(rng, side, relations, anchors[real], count)
        elif count:
            answers[..., 1 : 1 + count] = self._draw(rng, side, relation[:, None], anchors, count)
        if self._corruption.anchor_as_negative:
            is_true = np.isin(self._loop_keys(relation[:, None], anchors), self._loops)
            answers[..., -1] = np.where(is_true, self._entities, anchors)
        padding = np.flatnonzero(tiles < 0)
        anchors.ravel()[padding] = answers.reshape(tiles.size, answers.shape[-1])[padding] = self._entities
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
        if self._corruption.all_entities and self._pairs:
            pool = np.broadcast_to(np.arange(self._entities, dtype=np.int32), (len(relation), self._entities))
        if self._pools and drawn is not None:
            in_tile = answers[:, : None if self._corruption.tile else 0, 0]
            pool, real = np.hstack([in_tile, drawn]), anchor < self._entities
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
        return pair_keys(relations, entities, self._entities)
