"""The three things that are asked of a link predictor, and how an embedding does them."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from stranse_jax.evaluation import ranks, scores
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import Candidates, Ranks
from stranse_jax.evaluation.scores import Hidden
from stranse_jax.graph.answers import Answers, Side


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
        return scores.score_triples(self.fitted, triples, side)

    def best_answers(
        self, relation: int, side: Side, anchors: np.ndarray, candidates: np.ndarray, hidden: Hidden, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return scores.best_answers(self.fitted, relation, side, anchors, candidates, hidden, top)
