"""The rules that choose open settings, each from the graph and from what the setting physically depends on.

No rule but `horizon`'s reads `epochs`, so that a run can be given more of them later. It imports no JAX.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stranse_jax.graph.graph import Graph

_MOST_MATRIX_VALUES = 1 << 26
_LEAST_VALID_TO_RERANK = 200
_MOST_RERANKED_ENTITIES, _MOST_RERANKED_TRIPLES = 2_000_000, 20_000_000
_LEAST_TRIPLES_FOR_RULES_ALONE = 20_000
_RATE_FACTORS = {"row_adagrad": 1.0, "adagrad": 1.0, "adadelta": 30.0, "adam": 0.1}
"""Each optimiser's rate, as a multiple of that of `row_adagrad`. One of the user's own is taken for Adam."""


class Choices:
    """The settings of a run, each worked out when it is first read: `choices["rate"]`.

    A setting is the given one, or else the named model's, or else what its rule gives.
    """

    def __init__(
        self, graph: "Graph", given: Mapping[str, Any], rules: Mapping[str, Callable[["Choices"], Any]]
    ) -> None:
        from stranse_jax.scorers.models import MODELS, NamedModel

        self.graph, self.given, self._rules, self._chosen = graph, given, rules, dict(given)
        own = given.get("scorer")
        self.model: NamedModel = NamedModel(own) if own else MODELS[given.get("model", "stranse")]
        self.entities = len(graph.entities)

    def __getitem__(self, name: str) -> Any:
        if name not in self._chosen:
            suited = self.model.settings
            self._chosen[name] = suited[name] if name in suited else self._rules[name](self)
        return self._chosen[name]


def is_default_model(c: Choices) -> bool:
    """Naming a model, even STransE, asks for that model alone."""
    return "model" not in c.given


def rerank(c: Choices) -> bool:
    """Not where validation triples are too few to tell whether it helps, nor on a huge graph."""
    is_affordable = c.entities <= _MOST_RERANKED_ENTITIES and len(c.graph.train) <= _MOST_RERANKED_TRIPLES
    return is_default_model(c) and is_affordable and len(c.graph.splits["valid"]) >= _LEAST_VALID_TO_RERANK


def _needs_evidence(c: Choices) -> bool:
    """Evidence learns from all of train, and the reranker from slices, which on a small graph are too few."""
    return is_default_model(c) and not (c["rerank"] and len(c.graph.train) >= _LEAST_TRIPLES_FOR_RULES_ALONE)


def links(c: Choices) -> bool:
    """Where the reranker does not take their place, and they are affordable and telling."""
    from stranse_jax.evidence import suitability

    return _needs_evidence(c) and suitability.links_suit(c.graph)


def paths(c: Choices) -> bool:
    """Where the reranker does not take their place, and they are affordable."""
    from stranse_jax.evidence import suitability

    return _needs_evidence(c) and suitability.paths_suit(c.graph)


def dim(c: Choices) -> int:
    """Longer for more entities, until memory and time tell; shorter where the matrices would be too many."""
    sizes = (500, 48), (5000, 96), (200_000, 128), (math.inf, 64)
    usual = next(dim for most, dim in sizes if c.entities <= most)
    return min(usual, max(math.isqrt(_MOST_MATRIX_VALUES // (2 * len(c.graph.relations))) // 16 * 16, 16))


def scale(c: Choices) -> float:
    """In the unit ball scores lie too close for a loss. An L1 norm is `√(2k/π)` times the L2 norm."""
    is_l1 = c.model.is_l1 or (_takes_norm(c) and c["norm"] == 1)
    longer = math.sqrt(2 * c["dim"] / math.pi) if is_l1 else 1
    return _rounded(_spread(c) / longer ** (1 + c["squared"]))


def margin(c: Choices) -> float:
    """None for a softmax; a gap for the margin loss; a threshold on distances for the logistic losses."""
    if c["loss"] in ("softmax", "full_softmax") or getattr(c["loss"], "weighted", False):
        return 0.0
    if c["loss"] in ("logistic", "adversarial") and (_takes_norm(c) or c.model.is_l1):
        return _rounded(0.7 * _spread(c)) if c["constrained"] else 9.0
    return 2.0


def pools_negatives(c: Choices) -> bool:
    """A sampler of the user's own would be drowned out by shared negatives."""
    return not c["sampler"]


def pool_size(c: Choices) -> int:
    return c.model.pool * pools_negatives(c)


def pools_per_tile(c: Choices) -> bool:
    """One small pool for a large batch would meet too few entities in an epoch."""
    return c["batch.platform"] != "cpu" and 0 < c["shared.uniform"] + c["shared.frequent"] <= 256


def negatives(c: Choices) -> int:
    """Only where none are shared."""
    is_pooled = c["shared.uniform"] or c["shared.frequent"] or c["shared.tile"] or c["loss"] == "full_softmax"
    return 0 if is_pooled and not c["sampler"] else 16


def rate(c: Choices) -> float:
    return _rounded(_adagrad_rates(c)[0] * _rate_factor(c, c["optimizer"]))


def matrix_rate(c: Choices) -> float:
    """Under SGD, a matrix adds up the gradients of a whole tile."""
    tile = 0.1 if c["optimizer"] == "sgd" else 1
    return _rounded(_adagrad_rates(c)[1] * _rate_factor(c, c["optimizer"]) * tile)


def relation_rate(c: Choices) -> float:
    """A free factor of a relation scales all its scores, so a step that suits an entity can be too long."""
    return 0.0 if c["constrained"] else _rounded(c["rate"] * c.model.relation_speed)


def warm_start_rate(c: Choices) -> float:
    return _rounded(_adagrad_rates(c)[0] * _rate_factor(c, c["warm_start.optimizer"]))


def epochs(c: Choices) -> int:
    """Half as many for sixteen times the triples, and more where an entity is in few of them."""
    triples = len(c.graph.train)
    return min(round(c.model.length * (75 if _is_sparse(c) else 50) * (5000 / triples) ** 0.25), 200)


def epochs_for_batches(c: Choices) -> int:
    """A large batch makes fewer updates of the most used rows."""
    return math.ceil(c["cpu_epochs"] * (1 if c["batch.platform"] == "cpu" else 1.5))


def horizon(c: Choices) -> int:
    """The epochs that suit the graph or, where a config gives both a schedule and epochs, those."""
    if {"schedule", "epochs"} <= c.given.keys():
        return 0 if c["schedule"] == "constant" else max(c["epochs"], 1)
    return epochs_for_batches(c)


def pretrain_epochs(c: Choices) -> int:
    return max((c["horizon"] or c["epochs"]) // 4, 1) if c.model.parts else 0


def warm_start_epochs(c: Choices) -> int:
    return max(c["pretrain_epochs"], 1) if c.model.handover else 0


def validate_every(c: Choices) -> int:
    return max(epochs_for_batches(c) // 6, 1)


def validate_on(c: Choices) -> int:
    return min(max(100_000_000 // c.entities, 200), 2000)


def _takes_norm(c: Choices) -> bool:
    return "norm" in inspect.signature(c.model.build).parameters


def _spread(c: Choices) -> float:
    """The gap that lifts one entity above all others grows with the log of their number."""
    return max(c.model.softness * math.log(c.entities), 5) if c["constrained"] else 1.0


def _adagrad_rates(c: Choices) -> tuple[float, float]:
    """For vectors and for matrices. A step moves a coordinate, which is about `1/√k`, by about the rate."""
    of_matrices = 1 / max(c["dim"], 32)
    if c["constrained"] or not c.model.rates:
        return 1 / math.sqrt(c["dim"]) if c["constrained"] else 0.5, of_matrices
    # An entity with few triples never recovers from long first steps.
    return min(c.model.rates[0], 0.2 if _is_sparse(c) else math.inf), c.model.rates[1]


def _is_sparse(c: Choices) -> bool:
    return len(c.graph.train) < 5 * c.entities


def _rate_factor(c: Choices, optimizer: Any) -> float:
    """SGD alone sees the size of a gradient, which grows with the scale and with a sum over negatives."""
    if optimizer != "sgd":
        return _RATE_FACTORS.get(optimizer, _RATE_FACTORS["adam"])
    summed = c["negatives"] + c["shared.uniform"] + c["shared.frequent"] if c["loss"] == "margin" else 1
    return 1 / _spread(c) / max(summed, 1)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
