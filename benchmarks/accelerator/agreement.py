"""Whether the device computes what the CPU does: scores, training steps and ranks."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

import stranse_jax
from stranse_jax.config import choices, stages
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import rank, sample
from stranse_jax.evaluation.scores import score_triples
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.parallel import devices
from stranse_jax.parallel.placement import Placement

_RANKED, _TRAINED = 300, 20_000


class Gaps(NamedTuple):
    """How far the device is from the CPU.

    Attributes:
        scores: The largest difference, over the largest score.
        steps: The distance between the parameters after some steps, over the distance that they moved.
        ranks: The mean relative difference. Rounding may swap candidates that all but tie.
    """

    scores: float
    steps: float
    ranks: float

    def are_small(self) -> bool:
        return self.scores < 1e-5 and self.steps < 0.02 and self.ranks < 1e-3


def gaps(data: str, recipes: list[str], platform: str | None) -> list[Gaps]:
    graph = stranse_jax.load_graph(data)
    graph = dataclasses.replace(graph, splits={**graph.splits, "train": sample(graph.train, _TRAINED)})
    return [_gaps(graph, recipe, [jax.devices("cpu")[0], devices.choose(platform)[0]]) for recipe in recipes]


def _gaps(graph: Graph, recipe: str, both: list[jax.Device]) -> Gaps:
    # Under AdaGrad, a first step has the same length for a gradient that is only rounding.
    settings = {"batch.platform": "gpu", "epochs": 1, "optimizer": "sgd", "batch.tiles": 64}
    stage = stages.plan(choices.resolve(stranse_jax.get_config(recipe, settings), graph), graph)[-1]
    with jax.default_device(both[0]):
        start = jax.device_get(stage.fresh(graph))
    test, known = (
        sample(graph.splits["test"], _RANKED),
        [Answers(graph.known(), x, len(graph.entities)) for x in Side],
    )
    trained, scores, ranks = [], [], []
    for device in both:
        with jax.default_device(device):
            [(_, state, _)] = stage.run(graph, stage.init(graph, start), [device])
            trained.append(jax.device_get(state.whole_params()))
            fitted = Fitted.of(stage.scorer, jax.device_put(trained[0], device), graph, Placement((device,)))
            scores.append(score_triples(fitted, test))
            ranks.append(rank(fitted, test, known)["filtered"].mean)
    first, on_cpu, on_device = (
        np.concatenate([np.ravel(x) for x in jax.tree.leaves(p)]) for p in (start, *trained)
    )
    return Gaps(
        float(np.ptp(scores, axis=0).max() / np.abs(scores[0]).max()),
        float(np.linalg.norm(on_device - on_cpu) / np.linalg.norm(on_cpu - first)),
        float((np.ptp(ranks, axis=0) / ranks[0]).mean()),
    )
