"""What train says about a query (anchor, relation, ?) before any score: is an answer likely to be missing?"""

import numpy as np

from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION, count_distinct, pair_keys, sort_distinct, spread

_SMOOTHING = 5


class QueryFeatures:
    """An anchor has a *role*, a relation and a side, if train answers that query for it."""

    def __init__(self, graph: Graph) -> None:
        train, entities = graph.train, len(graph.entities)
        self._train, self._size = train, len(Side) * len(graph.relations)
        self._bounds = np.searchsorted(train[:, RELATION], np.arange(len(graph.relations) + 1))
        roles = len(Side) * train[:, RELATION]
        keys = [sort_distinct(pair_keys(train[:, side.anchor], roles + side, self._size)) for side in Side]
        ordered = np.sort(np.concatenate(keys))
        self._starts = np.searchsorted(ordered, np.arange(entities + 1) * self._size)
        self._roles = (ordered % self._size).astype(np.int32)
        self._holders = np.bincount(self._roles, minlength=self._size)
        self._degrees = np.sum([np.bincount(train[:, side.anchor], minlength=entities) for side in Side], 0)

    def facts(self, relation: int) -> np.ndarray:
        """The training triples of a relation."""
        return self._train[self._bounds[relation] : self._bounds[relation + 1]]

    def anchors(self, relation: int, side: Side) -> tuple[np.ndarray, np.ndarray]:
        """The anchors that have this role, ascending, and how many answers train has for each."""
        anchors, counts = count_distinct(self.facts(relation)[:, side.anchor].copy())
        return anchors, counts.astype(np.int64)

    def of(self, relation: int, side: Side, anchors: np.ndarray) -> dict[str, np.ndarray]:
        """For each anchor, of a relation that train has:

        - "answers": the number of answers in train, as log(1 + n).
        - "degree": the same for the anchor's triples of any relation.
        - "affinity": of the anchor's other roles, the largest share of holders that have this role too.
        - "expected": the log of the answers that it can be expected to lack, up to a constant factor.
        - "side": the side that is asked for.
        """
        holders, counts = self.anchors(relation, side)
        places = np.searchsorted(holders, anchors).clip(max=len(holders) - 1)
        answers = np.where(holders[places] == anchors, counts[places], 0)
        affinity = self._affinity(len(Side) * relation + side, holders, anchors)
        # Good and Turing's estimate: if Nₖ anchors have k answers, each lacks (k + 1)·Nₖ₊₁ / Nₖ.
        frequencies = np.bincount(counts, minlength=counts.max() + 2)
        usual = answers * (1 - frequencies[1] / counts.sum())
        with_some = ((answers + 1) * frequencies[answers + 1] + _SMOOTHING * usual) / (
            frequencies[answers] + _SMOOTHING
        )
        with_none = frequencies[1] / len(holders) * affinity / (1.1 - affinity)
        return {
            "answers": np.log1p(answers),
            "degree": np.log1p(self._degrees[anchors]),
            "affinity": affinity,
            "expected": np.log(0.01 + np.where(answers > 0, with_some, with_none)),
            "side": np.full(len(anchors), float(side)),
        }

    def _affinity(self, role: int, holders: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        shares = np.bincount(self._roles_of(holders)[1], minlength=self._size) / (self._holders + 1)
        shares[role] = 0
        rows, roles = self._roles_of(anchors)
        affinity = np.zeros(len(anchors))
        np.maximum.at(affinity, rows, shares[roles])
        return affinity

    def _roles_of(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, places = spread(self._starts[entities], self._starts[entities + 1] - self._starts[entities])
        return rows, self._roles[places]
