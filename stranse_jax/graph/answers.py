"""The known answers to queries (h, r, ?) or (?, r, t)."""

import enum

import numpy as np

from stranse_jax.graph.keys import HEAD, MOST_KEYS, RELATION, TAIL, find, pair_keys, sort_distinct, spread


class Side(enum.IntEnum):
    """The end of a triple that a query asks for. The other end is its anchor."""

    HEAD = 0
    TAIL = 1

    @property
    def answer(self) -> int:
        """The column of a triple that holds the answer."""
        return TAIL if self else HEAD

    @property
    def anchor(self) -> int:
        """The column of a triple that holds the anchor."""
        return HEAD if self else TAIL


class Answers:
    """The distinct answers of every query on one side that a set of triples holds.

    A query's number is `relation · entities + anchor`. Where a key would then pass 64 bits, as for Freebase,
    the queries are numbered densely instead.

    Attributes:
        keys: `query · entities + answer` for each distinct triple, sorted.
    """

    def __init__(self, triples: np.ndarray, side: Side, entities: int) -> None:
        self.side, self.entities = side, entities
        keys = self._numbers(triples[:, RELATION], triples[:, side.anchor])
        self._last, self._queries = int(keys.max(initial=0)), None
        if (self._last + 1) * entities > MOST_KEYS:
            self._queries = sort_distinct(keys.copy())
            keys = np.searchsorted(self._queries, keys)
        keys *= entities
        keys += triples[:, side.answer]
        self.keys = sort_distinct(keys)

    def of(self, relations: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All answers to these queries, as pairs: a position among the queries, ascending, and an entity."""
        bases = self.bases(relations, anchors)
        queries, found = spread(*self.ranges(bases))
        return queries, self.keys.take(found) - bases.take(queries)

    def has(self, triples: np.ndarray) -> np.ndarray:
        """Whether each of these triples is in the set."""
        if not len(self.keys):
            return np.zeros(len(triples), bool)
        bases = self.bases(triples[:, RELATION], triples[:, self.side.anchor])
        return find(self.keys, bases + triples[:, self.side.answer])[1]

    def bases(self, relations: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """For each query, the key that entity 0 would have as its answer. Negative, if it has no number."""
        numbers = self._numbers(relations, anchors)
        numbers, known = (
            (numbers, numbers <= self._last) if self._queries is None else find(self._queries, numbers)
        )
        return (numbers if known.all() else np.where(known, numbers, -1)) * self.entities

    def ranges(self, bases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each query's answers start in `keys`, and how many they are."""
        first = np.searchsorted(self.keys, bases)
        return first, np.searchsorted(self.keys, bases + self.entities) - first

    def _numbers(self, relations: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return pair_keys(relations, anchors, self.entities)
