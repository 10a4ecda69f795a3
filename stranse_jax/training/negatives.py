"""Drawing false answers: uniformly from the entities that make no training triple."""

import numpy as np

from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.members import Members


class Negatives:
    """A sampler for queries on one side. It draws twice at most, however many answers are true.

    The first draw is over all candidates. The few that turn out to be true are drawn again, directly among
    their query's false answers.
    """

    def __init__(self, triples: np.ndarray, side: Side, entities: int) -> None:
        self._answers = answers = Answers(triples, side, entities)
        self._true = Members(answers.keys)
        self._counts = np.diff(answers.starts)
        # An answer less its place among its query's answers: how many false ones come before it.
        self._gaps = (
            answers.keys - np.arange(len(answers.keys)) + np.repeat(answers.starts[:-1], self._counts)
        )

    def draw(self, rng: np.random.Generator, triples: np.ndarray) -> np.ndarray:
        """A false answer for the triple at each position given, or the padding id where there is none."""
        answers = self._answers
        queries = answers.query_of.take(triples)
        drawn = rng.integers(answers.entities, size=len(triples), dtype=np.int32)
        true, _ = self._true.find(queries * answers.entities + drawn)
        drawn[true] = self._draw_exactly(rng, queries[true])
        return drawn

    def _draw_exactly(self, rng: np.random.Generator, queries: np.ndarray) -> np.ndarray:
        """The n-th false answer is n plus the true ones before it. With all true, that is the padding id."""
        answers = self._answers
        nth = rng.integers(np.maximum(answers.entities - self._counts[queries], 1))
        before = np.searchsorted(self._gaps, queries * answers.entities + nth, side="right")
        return nth + before - answers.starts[queries]
