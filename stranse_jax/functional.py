"""Training and ranking as pure functions, for a loop of your own. No config or run folder takes part.

`init`, `score`, `loss` and `step` work on pytrees under `jit`, `vmap`, `scan` and `pmap`. `sample`,
`finish` and `rank` run from the host, and compile what they need. examples/own_loop.py is a whole program.

>>> import jax, optax
>>> from stranse_jax import load_graph
>>> from stranse_jax.scorers import models
>>> graph = load_graph({"train": [("a", "likes", "b"), ("b", "likes", "c"), ("c", "fears", "a")]})
>>> objective = Objective(models.stranse(dim=4), LOSSES["margin"])
>>> state = init(objective.scorer, optax.sgd, jax.random.key(0), entities=3, relations=2)
>>> batches = sample(graph, Layout(tile_size=2, tiles=1), objective.corruption, seed=0)
>>> hyper = Hyper(rate=0.01, margin=1.0)
>>> state, losses = jax.lax.scan(lambda s, batch: step(objective, optax.sgd, hyper, s, batch), state, batches)
>>> score(objective.scorer, state.params, graph.train).shape
(3,)
>>> rank(objective.scorer, state.params, graph, graph.train).shape
(3, 2)
"""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from stranse_jax.evaluation import ranks
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.metrics import figures
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.parallel import tables
from stranse_jax.parallel.tables import AXIS
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.training.batches import TILE_AXES, Batch, Corruption, Layout, shard_batches
from stranse_jax.training.bounds import Bounds
from stranse_jax.training.exchange import choose_exchange
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.losses import LOSSES, Loss
from stranse_jax.training.objective import Objective, on_side, take_rows
from stranse_jax.training.optimizers import Optimizer, row_adagrad
from stranse_jax.training.sampler import Sampler
from stranse_jax.training.state import State
from stranse_jax.training.step import init_state, sgd_step

__all__ = [
    "AXIS",
    "LOSSES",
    "TILE_AXES",
    "Batch",
    "Corruption",
    "Hyper",
    "Layout",
    "Loss",
    "Objective",
    "State",
    "figures",
    "finish",
    "init",
    "loss",
    "rank",
    "row_adagrad",
    "sample",
    "score",
    "shard_batches",
    "step",
]


def init(scorer: Scorer, optimizer: Optimizer, key: Array, entities: int, relations: int) -> State:
    """Starting parameters within their constraints, with the optimiser's state.

    Args:
        optimizer: From a learning rate to an optax optimiser, such as `optax.sgd` itself.
        relations: How many the graph has, or twice that for a reciprocal model.
    """
    return init_state(scorer, optimizer, scorer.init(key, entities, relations)).with_scratch()


def score(scorer: Scorer, params: Params, triples: Array) -> Array:
    """The score of each of some [n, 3] triples of head, relation and tail ids. Higher is more plausible."""
    params = jax.tree.map(jax.numpy.asarray, params)

    def one(triple: Array) -> Array:
        head, tail = (tables.take(params["entity"], entity) for entity in (triple[0], triple[2]))
        return scorer.score(head, tables.take_relation(params, triple[1]), tail)

    return jax.vmap(one)(triples)


def sample(
    graph: Graph,
    layout: Layout,
    corruption: Corruption,
    seed: int | Sequence[int],
    *,
    reciprocal: bool = False,
    keys: bool = False,
) -> Batch:
    """One epoch: every training triple once, with its negatives, as batches stacked along a first axis.

    The same arguments give the same batches, and every seed gives the same shapes.

    Args:
        reciprocal: Head queries become tail queries of inverse relations, whose ids are R higher.
        keys: Each tile carries a random key, which `Hyper.dropout` and a scorer with random parts need.
    """
    parts = list(_sampler(graph, layout, corruption, reciprocal, keys).epoch(np.atleast_1d(seed).tolist()))
    return parts[0] if len(parts) == 1 else jax.tree.map(lambda *each: np.concatenate(each), *parts)


def loss(objective: Objective, hyper: Hyper, params: Params, batch: Batch) -> Array:
    """The loss of one batch, summed over its triples. Its gradient is dense, where `step`'s goes by row."""
    rows = take_rows(jax.tree.map(jax.numpy.asarray, params), objective.row_ids(batch))
    entities = tables.length(params["entity"])
    return on_side(batch.side, lambda side: objective.total(rows, side, hyper, entities, batch))


def step(
    objective: Objective, optimizer: Optimizer, hyper: Hyper, state: State, batch: Batch, devices: int = 1
) -> tuple[State, Array]:
    """One update of constrained SGD: the new state, and the loss of this device's tiles before it.

    Args:
        devices: Above 1, it runs under a `pmap` with the axis name `AXIS`, on batches from `shard_batches`.
            Every device then ends with the same state.
    """
    exchange = choose_exchange(devices, on_cpu=jax.default_backend() == "cpu")
    return sgd_step(objective, optimizer, exchange, hyper, state, batch)


def finish(scorer: Scorer, params: Params, graph: Graph) -> Params:
    """A copy that meets a bounded scorer's `‖W₁h‖ ≤ 1` and `‖W₂t‖ ≤ 1` exactly, on every training triple."""
    return Bounds(scorer, graph, tables.length(params["relation"]) > len(graph.relations)).finish(params)


def rank(
    scorer: Scorer, params: Params, graph: Graph, triples: np.ndarray, filtered: bool = True
) -> np.ndarray:
    """[n, 2]: the rank of each triple's head and of its tail among all entities. Ties take their mean place.

    Args:
        filtered: Other answers that any split of the graph has are no rivals (Bordes et al., 2013).
    """
    known = [Answers(graph.known(), side, len(graph.entities)) for side in Side]
    found = ranks.rank(Fitted.of(scorer, params, graph), np.asarray(triples), known)
    return found["filtered" if filtered else "raw"].mean


@functools.lru_cache(maxsize=1)
def _sampler(graph: Graph, layout: Layout, corruption: Corruption, reciprocal: bool, keys: bool) -> Sampler:
    """Its indices serve every epoch."""
    return Sampler(graph, layout, corruption, reciprocal=reciprocal, noise=keys)
