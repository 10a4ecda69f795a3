"""The three things that are asked of a link predictor, and how an embedding does them."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from stranse_jax import tiling
from stranse_jax.evaluation import ranks, scores
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import Candidates, Ranks
from stranse_jax.evaluation.scores import Hidden
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION

_QUERIES_AT_ONCE = 8


class Predictor(Protocol):
    """All that a `Model` answers through. Everything is in ids, and a higher score is more plausible.

    Scores depend on train alone: `known` and `hidden` take answers out of a list, and change no score.
    """

    def rank(
        self, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates | None = None
    ) -> dict[str, Ranks]:
        """The "raw" ranks of the triples, and the "filtered" ones, where `known` answers are no rivals."""

    def score_triples(self, triples: np.ndarray, side: Side = Side.TAIL) -> np.ndarray:
        """The score of each triple, as an answer to the query for this side of it."""

    def best_answers(
        self, relation: int, side: Side, anchors: np.ndarray, candidates: np.ndarray, hidden: Hidden, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """[anchors, min(top, candidates)]: entities, best first, and their scores. −inf fills a short row."""


@dataclasses.dataclass(frozen=True, eq=False)
class EmbeddingPredictor:
    """The `Predictor` that answers by a scorer and its parameters."""

    fitted: Fitted

    def rank(
        self, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates | None = None
    ) -> dict[str, Ranks]:
        return ranks.rank(self.fitted, triples, known, candidates)

    def score_triples(self, triples: np.ndarray, side: Side = Side.TAIL) -> np.ndarray:
        if self.fitted.directed(side)[0] == side:
            return scores.score_triples(self.fitted, triples)
        # A reciprocal model has other scores for heads, which only its lists of answers give.
        found = np.empty(len(triples), np.float32)
        for relation, rows in tiling.groups(triples[:, RELATION]):
            _, queries = np.unique(triples[rows, side.anchor], return_inverse=True)
            for _, some in tiling.groups(queries // _QUERIES_AT_ONCE):
                found[rows[some]] = self._looked_up(relation, side, triples[rows[some]])
        return found

    def best_answers(
        self, relation: int, side: Side, anchors: np.ndarray, candidates: np.ndarray, hidden: Hidden, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return scores.best_answers(self.fitted, relation, side, anchors, candidates, hidden, top)

    def _looked_up(self, relation: int, side: Side, triples: np.ndarray) -> np.ndarray:
        anchors, rows = np.unique(triples[:, side.anchor], return_inverse=True)
        answers, columns = np.unique(triples[:, side.answer], return_inverse=True)
        entities, best = self.best_answers(
            relation, side, anchors, answers, lambda some: (some[:0], some[:0]), len(answers)
        )
        return np.take_along_axis(best, np.argsort(entities, axis=1), axis=1)[rows, columns]
