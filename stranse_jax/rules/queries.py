"""The queries that triples answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import RELATION, pair_keys
from stranse_jax.rules.book import RuleBook


class Queries(NamedTuple):
    """The distinct queries that some triples answer.

    Attributes:
        answers: Of the triples, sorted by query.
        positions: Where each of those stood among the triples.
        starts: Each query's first place in these two, and then the total.
    """

    types: np.ndarray
    anchors: np.ndarray
    answers: np.ndarray
    positions: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, book: RuleBook, triples: np.ndarray, sides: Sequence[Side] = tuple(Side)) -> "Queries":
        """With two sides, positions count the triples once for each."""
        index = book.index
        types = np.concatenate([triples[:, RELATION] + index.type_of(0, side) for side in sides])
        anchors = np.concatenate([triples[:, side.anchor] for side in sides])
        answers = np.concatenate([triples[:, side.answer] for side in sides])
        keys = pair_keys(types, anchors, index.entities)
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        return cls(
            types[order[firsts]], anchors[order[firsts]], answers[order], order, np.append(firsts, len(keys))
        )

    def places(self, query: int) -> slice:
        return slice(self.starts[query], self.starts[query + 1])
