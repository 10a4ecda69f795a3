"""The rank of each true answer among all candidates."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stranse_jax.evaluation import workers
from stranse_jax.evaluation.counting import ByRelation
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.wide import Wide
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import HEAD, TAIL
from stranse_jax.parallel import hosts, platforms
from stranse_jax.parallel.placement import device_of
from stranse_jax.progress import progress

Candidates = Callable[[int, Side], np.ndarray]
"""The entities that may answer a relation's queries on one side, sorted."""

_MOST_SCORES = 25_000_000_000
_LEAST_SAMPLE = 1000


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
    params, placement = fitted.params, fitted.placement
    device = placement.local[0] if placement else device_of(params)
    if platforms.is_cpu(device.platform):
        counter: Any = ByRelation(fitted, triples, known, candidates)
    else:
        counter = Wide(fitted, triples, known, candidates, device)
    results = workers.share(counter.count, params, placement, counter.tasks, triples[:, [HEAD, TAIL]])
    counts = np.zeros((2, 3, len(triples), len(Side)), np.int64)
    with progress("ranking", len(Side) * len(triples), "queries") as bar:
        for task, found in results:
            counts[:, :, task.rows, task.side] = sum(found)
            bar.update(len(task.rows))
    if placement and placement.processes > 1:
        counts = hosts.gathered(counts).sum(axis=0, dtype=np.int64)
    return {"raw": Ranks(*counts[0]), "filtered": Ranks(*(counts[0] - counts[1]))}
