"""Drawing negatives for each triple: uniformly from the entities that make no training triple."""

from collections.abc import Callable

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.bloom import BloomIndex
from stranse_jax.graph.graph import Graph

Draw = Callable[[np.random.Generator, Side, np.ndarray, np.ndarray, int], np.ndarray]
"""`draw(rng, side, relations, anchors, count)` gives [queries, count] entity ids: negatives for the queries
with those [queries] relations and anchors. The number of entities stands for none. Several threads
may call it at once."""


def uniform_negatives(graph: Graph) -> Draw:
    """The paper's sampler: uniform over the entities that make no training triple with the query."""
    sides = [Negatives(graph.train, side, len(graph.entities)) for side in Side]
    return lambda rng, side, relations, anchors, count: sides[side].draw(rng, relations, anchors, count)


def checked(draw: Draw, entities: int) -> Draw:
    """A user's sampler, whose mistakes are errors. JAX would clamp a wrong id without a word."""

    def checked_draw(
        rng: np.random.Generator, side: Side, relations: np.ndarray, anchors: np.ndarray, count: int
    ) -> np.ndarray:
        drawn = np.asarray(draw(rng, side, relations, anchors, count))
        if drawn.shape != (len(anchors), count) or drawn.dtype.kind not in "iu":
            wanted = f"integers of shape {(len(anchors), count)}"
            raise UserError(f"config.sampler must draw {wanted}, not {drawn.dtype} of shape {drawn.shape}")
        if drawn.size and not 0 <= drawn.min() <= drawn.max() <= entities:
            raise UserError(
                f"config.sampler drew an id outside 0 to {entities}, which stands for no negative"
            )
        return drawn

    return checked_draw


class Negatives:
    """A sampler for queries on one side. It draws twice at most, however many answers are true.

    The first draw is over all candidates. The few that turn out to be true are drawn again, directly among
    their query's false answers.
    """

    def __init__(self, triples: np.ndarray, side: Side, entities: int) -> None:
        self._answers = Answers(triples, side, entities)
        self._true = BloomIndex(self._answers.keys)

    def draw(
        self, rng: np.random.Generator, relations: np.ndarray, anchors: np.ndarray, count: int
    ) -> np.ndarray:
        """[..., count]: false answers for each query, or the padding id where there is none."""
        bases = self._answers.bases(relations, anchors)
        drawn = rng.integers(self._answers.entities, size=(*bases.shape, count), dtype=np.int32)
        true, _ = self._true.find((bases[..., None] + drawn).ravel())
        drawn.ravel()[true] = self._draw_exactly(rng, bases.ravel()[true // count])
        return drawn

    def _draw_exactly(self, rng: np.random.Generator, bases: np.ndarray) -> np.ndarray:
        """The n-th false answer is n plus the true ones before it. With all true, that is the padding id."""
        first, counts = self._answers.ranges(bases)
        nth = rng.integers(np.maximum(self._answers.entities - counts, 1))
        before = np.zeros_like(nth)
        for bit in reversed(range(int(counts.max(initial=0)).bit_length())):
            more = np.minimum(before + (1 << bit), counts)
            # A true answer less its place among its query's: how many false ones come before it.
            gaps = self._answers.keys[first + more - 1] - bases - (more - 1)
            before = np.where(gaps <= nth, more, before)
        return nth + before
