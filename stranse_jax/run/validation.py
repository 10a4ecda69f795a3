"""Judging parameters on validation triples while a run goes on, with the ranker of the final figures."""

import numpy as np

from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.metrics import figures
from stranse_jax.evaluation.ranks import affordable, rank, sample
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.parallel.placement import Placement
from stranse_jax.scorers.base import Params, Scorer

_MANY_ENTITIES = 1_000_000
_MANY_SCORES = 2_000_000_000


class Validation:
    """Ranks a fixed sample of `most` validation triples. With 0, that is all that a run can afford."""

    def __init__(self, scorer: Scorer, graph: Graph, most: int, placement: Placement | None = None) -> None:
        entities = len(graph.entities)
        self.triples = valid = sample(graph.splits["valid"], most or affordable(entities))
        self.fitted = Fitted.of(scorer, {}, graph, placement)
        self.is_slow = entities >= _MANY_ENTITIES or entities * len(valid) >= _MANY_SCORES
        self._known = [Answers(_about(graph, valid, side), side, entities) for side in Side if len(valid)]

    def figures(self, params: Params) -> dict[str, float]:
        """The filtered figures, or none without validation triples."""
        if not len(self.triples):
            return {}
        return figures(rank(self.fitted.having(params), self.triples, self._known)["filtered"].mean)


def _about(graph: Graph, triples: np.ndarray, side: Side) -> np.ndarray:
    """The known triples that may answer these triples' queries. Of a huge graph, that is a small part."""
    is_anchor = np.zeros(len(graph.entities), bool)
    is_anchor[triples[:, side.anchor]] = True
    return np.concatenate([known[is_anchor[known[:, side.anchor]]] for known in graph.splits.values()])
