"""The known answers to queries (h, r, ?) or (?, r, t)."""

import enum

import numpy as np

from stranse_jax.graph.keys import HEAD, RELATION, TAIL, find, spread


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

    Queries are numbered densely, so a key fits 64 bits however many entities and relations there are.

    Attributes:
        query_of: The query of each triple given.
        keys: `query · entities + answer` for each distinct triple, sorted.
        starts: Where each query's answers start in `keys`, and where the last ones end.
    """

    def __init__(self, triples: np.ndarray, side: Side, entities: int) -> None:
        self.side, self.entities = side, entities
        self._queries, self.query_of = np.unique(
            self._query_keys(triples[:, RELATION], triples[:, side.anchor]), return_inverse=True
        )
        keys = np.sort(self.query_of * entities + triples[:, side.answer])
        self.keys = keys[np.diff(keys, prepend=-1) > 0]
        self.starts = np.searchsorted(self.keys, np.arange(len(self._queries) + 1) * entities)

    def of(self, relations: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All answers to these queries, as pairs: a position among the queries, ascending, and an entity."""
        wanted = self._query_keys(relations, anchors)
        first = self.starts[np.searchsorted(self._queries, wanted)]
        counts = self.starts[np.searchsorted(self._queries, wanted, side="right")] - first
        queries, found = spread(first, counts)
        return queries, self.keys[found] % self.entities

    def has(self, triples: np.ndarray) -> np.ndarray:
        """Whether each of these triples is in the set."""
        wanted = self._query_keys(triples[:, RELATION], triples[:, self.side.anchor])
        queries, asked = find(self._queries, wanted)
        return asked & find(self.keys, queries * self.entities + triples[:, self.side.answer])[1]

    def _query_keys(self, relations: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return relations.astype(np.int64) * self.entities + anchors
