"""Judging parameters on validation triples while a run goes on, with the ranker of the final figures."""

import numpy as np

from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.metrics import figures
from stranse_jax.evaluation.ranks import rank
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.scorers.base import Params, Scorer


class Validation:
    """Ranks all validation triples or, if they are more than `most`, always the same sample of them."""

    def __init__(self, scorer: Scorer, graph: Graph, most: int) -> None:
        valid = graph.splits["valid"]
        if 0 < most < len(valid):
            valid = valid[np.sort(np.random.default_rng(0).choice(len(valid), most, replace=False))]
        self.triples, self.fitted = valid, Fitted.of(scorer, {}, graph)
        self._known = [Answers(graph.known(), side, len(graph.entities)) for side in Side if len(valid)]

    def figures(self, params: Params) -> dict[str, float]:
        """The filtered figures, or none without validation triples."""
        if not len(self.triples):
            return {}
        return figures(rank(self.fitted.having(params), self.triples, self._known)["filtered"].mean)
