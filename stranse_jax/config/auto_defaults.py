"""The settings that suit a graph, from its statistics."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.links import Links

_MOST_MATRIX_VALUES = 1 << 26
_MOST_TRIPLES = {"links": 1_000_000, "paths": 200_000}
_MOST_MET_LINKS = 1_000_000
_LEAST_LINKED = 0.02
_SAMPLE = 20_000
_WITH_MATRICES = ("se", "transr", "ctransr", "stranse")
"""These can stretch what matters to a relation, and do better with a softer loss."""


def settings(graph: Graph, given: Mapping[str, Any]) -> dict[str, Any]:
    """What to change in the plain recipe. Nothing here follows from `epochs`, so that those can grow later.

    Whoever sets L1, negatives of a triple's own, another loss or another optimiser has left the regime in
    which these values hold, and gets the plain recipe's.
    """
    if (
        given.get("norm") == 1
        or given.get("negatives")
        or given["loss"] not in ("softmax", "full_softmax")
        or given.get("optimizer", "row_adagrad") != "row_adagrad"
    ):
        return {}
    entities, epochs, dim = len(graph.entities), _epochs(graph), given.get("dim") or _dim(graph)
    constrained = given.get("constrained", True)
    # A step moves each coordinate by about the rate, and in the unit ball one is about 1/√dim.
    rate = _rounded(1 / math.sqrt(dim)) if constrained else 0.5
    reach = 1.15 if given.get("model", "stranse") in _WITH_MATRICES else 1.9
    return {
        "dim": dim,
        "norm": 2,
        "margin": 0.0,
        # The gap that lifts one entity above all others grows with the log of their number.
        "scale": _rounded(max(reach * math.log(entities), 5)) if constrained else 1.0,
        "negatives": 0,
        "own_negative": True,
        "shared.uniform": 64,
        "shared.tile": True,
        "optimizer": "row_adagrad",
        "rate": rate,
        "matrix_rate": _rounded(1 / max(dim, 32)),
        "schedule": "linear",
        "epochs": epochs,
        "horizon": epochs,
        "pretrain_epochs": max(epochs // 4, 1),
        "warm_start.optimizer": "row_adagrad",
        "warm_start.rate": rate,
        "validate_every": max(epochs // 6, 1),
        "validate_on": int(np.clip(100_000_000 // entities, 200, 2000)),
        "patience": 3,
        **({} if "model" in given else _evidence(graph)),
    }


def _dim(graph: Graph) -> int:
    """Longer for more entities, until memory and time tell; shorter where the matrices would be too many."""
    entities = len(graph.entities)
    dim = next(
        dim for most, dim in ((500, 48), (5000, 96), (200_000, 128), (math.inf, 64)) if entities <= most
    )
    return min(dim, max(math.isqrt(_MOST_MATRIX_VALUES // (2 * len(graph.relations))) // 16 * 16, 16))


def _epochs(graph: Graph) -> int:
    """Half as many for sixteen times the triples, and more where an entity is in few of them."""
    sparse = len(graph.train) < 5 * len(graph.entities)
    return min(round((75 if sparse else 50) * (5000 / len(graph.train)) ** 0.25), 200)


def _evidence(graph: Graph) -> dict[str, bool]:
    chosen = {kind: len(graph.train) <= most for kind, most in _MOST_TRIPLES.items()}
    if any(chosen.values()):
        links = Links(graph.train, len(graph.entities), len(graph.relations))
        is_affordable = len(graph.train) * _crowding(graph, links) <= _MOST_MET_LINKS
        chosen["paths"] &= is_affordable
        chosen["links"] &= is_affordable and _links_tell(graph, links)
    return {"evidence.own": True, **{f"evidence.{kind}": used for kind, used in chosen.items()}}


def _crowding(graph: Graph, links: Links) -> float:
    """The mean number of links between a triple's head and the tail of another of its relation.

    Hubs that are joined in many ways make it large, and with it the work of links and of paths.
    """
    some = graph.train[:: -(-len(graph.train) // _SAMPLE)]
    first, past = (
        np.searchsorted(graph.train[:, RELATION], some[:, RELATION], end) for end in ("left", "right")
    )
    others = graph.train[np.random.default_rng(0).integers(first, past)]
    return len(links.between(some[:, HEAD], others[:, TAIL])[0]) / len(some)


def _links_tell(graph: Graph, links: Links) -> bool:
    """Whether training triples often have a second link between their ends, and validation triples do too.

    Some benchmarks hold out no such triple. Weights learnt from train would mislead there.
    """

    def linked(triples: np.ndarray) -> float:
        some = triples[:: -(-len(triples) // _SAMPLE)]
        rows, numbers = links.between(some[:, HEAD], some[:, TAIL])
        return len(np.unique(rows[links.types[numbers] != some[rows, RELATION]])) / len(some)

    share, valid = linked(graph.train), graph.splits["valid"]
    return share >= _LEAST_LINKED and (not len(valid) or linked(valid) >= share / 2)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
