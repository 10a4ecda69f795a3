"""The rank of each true answer among all candidates."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stranse_jax import tiling
from stranse_jax.evaluation import blocks, workers
from stranse_jax.evaluation.counting import Counter, Queries
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.parallel import hosts, tables
from stranse_jax.progress import progress
from stranse_jax.scorers import kernels
from stranse_jax.scorers.base import Params
from stranse_jax.scorers.queries import is_relation_independent

Candidates = Callable[[int, Side], np.ndarray]
"""The entities that may answer a relation's queries on one side, sorted."""

_MOST_SCORES = 25_000_000_000
_LEAST_SAMPLE = 1000
_MOST_MIXED = 1024
_MOST_MIXED_SHARED = 1 << 16


class _Task(NamedTuple):
    relation: int | np.ndarray
    rows: np.ndarray
    side: Side
    tile: int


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


def affordable(entities: int) -> int:
    """How many triples a run ranks unless it is asked for more.

    >>> affordable(40_943), affordable(5_000_000), affordable(86_000_000)
    (610604, 5000, 1000)
    """
    return max(_MOST_SCORES // entities, _LEAST_SAMPLE)


def sample(triples: np.ndarray, most: int) -> np.ndarray:
    """The triples or, if they are more than `most` and that is not 0, always the same sample of them."""
    if not 0 < most < len(triples):
        return triples
    return triples[np.sort(np.random.default_rng(0).choice(len(triples), most, replace=False))]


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
    block = blocks.block_size(params, entities)
    tasks = [task for side in Side for task in _tasks(fitted, triples, side, block, candidates is None)]
    tasks.sort(key=lambda task: -len(task.rows))

    def count(params: Params, ids: range, task: _Task) -> np.ndarray:
        relation, rows, side, tile = task
        queries = Queries(relation, side, triples[rows, side.anchor], triples[rows, side.answer])
        rivals = allowed(int(triples[rows[0], RELATION]), side)
        rivals = rivals[slice(*np.searchsorted(rivals, np.array([ids.start, ids.stop], rivals.dtype)))]
        return Counter(fitted.having(params), tile, block).count(queries, rivals, known[side])

    counts = np.zeros((2, 3, len(triples), len(Side)), np.int64)
    with progress("ranking", len(Side) * len(triples), "queries") as bar:
        for task, found in workers.share(count, params, fitted.placement, tasks, triples[:, [HEAD, TAIL]]):
            counts[:, :, task.rows, task.side] = sum(found)
            bar.update(len(task.rows))
    if fitted.placement and fitted.placement.processes > 1:
        counts = hosts.gathered(counts).sum(axis=0, dtype=np.int64)
    return {"raw": Ranks(*counts[0]), "filtered": Ranks(*(counts[0] - counts[1]))}


def _tasks(fitted: Fitted, triples: np.ndarray, side: Side, block: int, may_mix: bool) -> list[_Task]:
    """A task maps the candidates once. It holds a relation's queries or, if that serves several, any."""
    relations, compare = triples[:, RELATION], fitted.scorer.compare
    # Unless it folds a relation into the query, a comparison may work on it once for a whole tile.
    may_mix &= not fitted.evidence and (
        not compare.relation or kernels.for_ranking(compare).heads is not None
    )
    may_mix &= fitted.scorer.width("shared") <= _MOST_MIXED_SHARED  # So may a move, with a large dense array.
    if may_mix and is_relation_independent(fitted.scorer, fitted.directed(side, 0)[0]):
        tile = blocks.query_tile(fitted.scorer, block, np.array([len(triples)]))
        pieces = blocks.split(np.arange(len(triples)), _MOST_MIXED)
        return [_Task(relations[rows], rows, side, tile) for rows in pieces]
    tile = blocks.query_tile(fitted.scorer, block, np.bincount(relations))
    return [_Task(relation, rows, side, tile) for relation, rows in tiling.groups(relations)]
