"""The least that STransE's step and ranker have to compute and to move, and what the machine can do."""

import concurrent.futures
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.parallel import compiling
from stranse_jax.parallel.cores import cores
from stranse_jax.training.stage import Stage

_FLOAT = 4


class Work(NamedTuple):
    """Operations, of which a multiply-add is two, and bytes. As a peak, those of a second."""

    operations: float
    bytes: float

    def floor(self, peak: "Work") -> float:
        """Seconds, if computing and moving overlap perfectly."""
        return max(self.operations / peak.operations, self.bytes / peak.bytes)


def peak() -> Work:
    """The best of some tries on all cores: float32 products that fit the cache, and reading far more."""
    square, long = np.eye(256, dtype=np.float32), np.ones(1 << 26, np.float32)
    powers = compiling.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, y: y @ x, x))
    products = _best(lambda: powers(square).block_until_ready())
    return Work(200 * 2 * len(square) ** 3 * products, long.nbytes * _best(long.max))


def _best(call: Callable[[], object]) -> float:
    """Calls a second, with a thread for each core."""
    with concurrent.futures.ThreadPoolExecutor(cores()) as pool:

        def rate() -> float:
            start = time.perf_counter()
            list(pool.map(lambda _: call(), range(cores())))
            return cores() / (time.perf_counter() - start)

        return max(rate() for _ in range(20))


def epoch(graph: Graph, stage: Stage, active: float = 1.0) -> Work:
    """Padding is not counted, and each relation's matrices move only once.

    Args:
        active: The share of the triples that are differentiated, which takes twice the work of scoring them.
    """
    dim, corruption = stage.scorer.width("entity"), stage.learner.objective.corruption
    counts, size = np.bincount(graph.train[:, RELATION]), stage.layout.tile_size
    triples, tiles, pool = (
        counts.sum(),
        np.ceil(counts / size).sum(),
        corruption.uniform + corruption.frequent,
    )
    rows = triples * (2 + corruption.negatives)
    pairs = triples * (1 + corruption.negatives + pool) + corruption.tile * counts @ np.minimum(counts, size)
    operations = (
        2
        * dim
        * (dim * (rows + triples * corruption.anchor_as_negative + tiles * pool) + pairs)
        * (1 + 2 * active)
    )
    moved = dim * rows + np.count_nonzero(counts) * stage.scorer.width("relation")
    return Work(operations, _FLOAT * moved * (1 + active))


def ranking(graph: Graph, triples: np.ndarray, dim: int, norm: int) -> Work:
    """All entities are mapped for each relation and side, and compared with each query.

    In L1 a coordinate takes two instructions, each as long as a multiply-add.
    """
    entities, maps = len(graph.entities), 2 * len(np.unique(triples[:, RELATION]))
    compared = 2 * len(triples) * dim * (4 if norm == 1 else 2)
    return Work(entities * (maps * 2 * dim**2 + compared), _FLOAT * dim * (entities + maps * dim))
