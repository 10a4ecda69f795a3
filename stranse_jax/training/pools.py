"""Negatives that a batch shares, and how much each stands for."""

import numpy as np

from stranse_jax.graph.answers import Side
from stranse_jax.graph.bloom import BloomIndex
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, count_distinct, pair_keys
from stranse_jax.training.batches import Corruption


class Pools:
    """A tile's pool is its own true answers, if those are used, and then those drawn for it or its batch."""

    def __init__(self, graph: Graph, corruption: Corruption) -> None:
        self._train, self._entities, self._corruption = graph.train, len(graph.entities), corruption
        self._uniform = min(corruption.uniform, self._entities)
        self._frequent = corruption.frequent if self._uniform < self._entities else 0
        self.size = self._uniform + self._frequent
        self._expected = np.full(self._entities + 1, self._uniform / self._entities, np.float32)
        if self._frequent:
            for column in HEAD, TAIL:
                uses = np.bincount(graph.train[:, column], minlength=self._entities + 1)
                self._expected += uses * (self._frequent / 2 / len(graph.train))
        self._shares = [self._answer_shares(side) for side in Side] if corruption.tile else []

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """[count, size]. The uniform ones are distinct, so that enough of them are all entities."""
        if self._uniform == self._entities:
            return np.tile(np.arange(self._entities, dtype=np.int32), (count, 1))
        if self._corruption.per_tile:
            # Too many pools for a call each. One entity from each of equal runs, turned by any amount.
            ends = np.linspace(0, self._entities, self._uniform + 1).astype(np.int64)
            within = (rng.random((count, self._uniform)) * np.diff(ends)).astype(np.int64)
            uniform = (ends[:-1] + within + rng.integers(self._entities, size=(count, 1))) % self._entities
        else:
            chosen = [rng.choice(self._entities, self._uniform, False, shuffle=False) for _ in range(count)]
            uniform = np.sort(chosen)
        rows = rng.integers(len(self._train), size=(count, self._frequent))
        frequent = self._train[rows, rng.choice([HEAD, TAIL], rows.shape)]
        return np.hstack([uniform, frequent]).astype(np.int32)

    def log_weights(
        self, side: Side, relation: np.ndarray, pool: np.ndarray, triples: np.ndarray
    ) -> np.ndarray:
        """[tiles, pool]: minus the log of how often each entity is expected in its tile's pool.

        With these added to their scores, a softmax over the pool estimates that over all entities.

        Args:
            triples: [tiles], how many each has.
        """
        expected = self._expected.take(pool)
        if self._shares:
            members, shares = self._shares[side]
            found, places = members.find(self._keys(relation[:, None], pool).ravel())
            expected.ravel()[found] += shares[places] * triples[found // pool.shape[1]]
        return -np.log(np.maximum(expected, np.finfo(np.float32).eps))

    def _answer_shares(self, side: Side) -> tuple[BloomIndex, np.ndarray]:
        """Each pair of a relation and an answer, and its share of the relation's triples."""
        relations = self._train[:, RELATION]
        keys, counts = count_distinct(self._keys(relations, self._train[:, side.answer]))
        sizes = np.bincount(relations).astype(np.float32)
        return BloomIndex(keys), np.divide(counts, sizes[keys // (self._entities + 1)], dtype=np.float32)

    def _keys(self, relations: np.ndarray, entities: np.ndarray) -> np.ndarray:
        return pair_keys(relations, entities, self._entities + 1)


def once_each(ids: np.ndarray, padding: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of ids with their repeats turned into padding, and how many each that is left stands for.

    >>> [x.tolist() for x in once_each(np.array([[4, 2, 4, 9]]), 9)]
    [[[4, 2, 9, 9]], [[2, 1, 0, 0]]]
    """
    width = ids.shape[1]
    ordered, places = np.divmod(np.sort(ids.astype(np.int64) * width + np.arange(width), axis=1), width)
    firsts = np.flatnonzero(np.diff(ordered, axis=1, prepend=-1))
    copies = np.zeros(ids.shape, np.int32)
    copies[firsts // width, places.ravel()[firsts]] = np.diff(firsts, append=ids.size)
    copies[ids == padding] = 0
    return np.where(copies > 0, ids, padding), copies
