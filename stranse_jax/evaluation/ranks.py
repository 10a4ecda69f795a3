"""The rank of each true answer among all candidates."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from stranse_jax import tables, tiling
from stranse_jax.evaluation import blocks, workers
from stranse_jax.evaluation.counting import Counter, Queries
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION
from stranse_jax.progress import progress
from stranse_jax.scorers.base import Params

Candidates = Callable[[int, Side], np.ndarray]
"""The entities that may answer a relation's queries on one side, sorted."""


@dataclasses.dataclass(frozen=True)
class Ranks:
    """Where answers stand among the other candidates. Each array is [triples, 2], by `Side`.

    Attributes:
        above: Candidates that score higher than the answer.
        tied: Those that score the same.
        rivals: All candidates but the answer.
    """

    above: np.ndarray
    tied: np.ndarray
    rivals: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        """The rank, from 1, with ties taking the mean of their places."""
        return 1 + self.above + self.tied / 2


def everyone(entities: int) -> Candidates:
    """All entities, for every query."""
    ids = np.arange(entities, dtype=np.int32)
    return lambda relation, side: ids


def rank(
    fitted: Fitted,
    triples: np.ndarray,
    known: Sequence[Answers],
    candidates: Candidates | None = None,
) -> dict[str, Ranks]:
    """The "raw" ranks of the triples, and the "filtered" ones, where `known` answers are no rivals.

    By default every entity is a candidate, the query's own included.
    """
    params = fitted.params
    entities = tables.length(params["entity"])
    allowed = candidates or everyone(entities)
    tile, block = blocks.query_tile(np.bincount(triples[:, RELATION])), blocks.block_size(params, entities)
    groups = sorted(tiling.groups(triples[:, RELATION]), key=lambda group: -len(group[1]))
    tasks = [(relation, rows, side) for relation, rows in groups for side in Side]

    def count(params: Params, task: tuple[int, np.ndarray, Side]) -> np.ndarray:
        relation, rows, side = task
        queries = Queries(relation, side, triples[rows, side.anchor], triples[rows, side.answer])
        return Counter(fitted.having(params), tile, block).count(
            queries, allowed(relation, side), known[side]
        )

    counts = np.zeros((2, 3, len(triples), len(Side)), np.int64)
    results = workers.share(count, params, tasks, len(triples) * entities)
    with progress("ranking", len(Side) * len(triples), "queries") as bar:
        for (_, rows, side), found in zip(tasks, results, strict=True):
            counts[:, :, rows, side] = found
            bar.update(len(rows))
    return {"raw": Ranks(*counts[0]), "filtered": Ranks(*(counts[0] - counts[1]))}
