"""The settings of an update that are traced, so that changing one compiles nothing."""

from typing import Any, NamedTuple

from stranse_jax.scorers.base import Group


class Hyper(NamedTuple):
    """A setting that is None is off, and leaves no trace in the compiled update.

    Attributes:
        rate: The learning rate. The loss is summed, so it holds for each triple.
        margin: γ in the loss.
        bound_weight: The weight of the penalty that holds mapped entities in the unit ball.
        matrix_rate: The rate for parameters with two axes or more, if it is not `rate`.
        evidence_rate: The same for the weights of graph evidence.
        temperature: α of the self-adversarial loss.
        own_weight: How many negatives the query's own entity counts for, in a softmax.
        scale: Multiplies scores before the loss. Within the unit ball, they are too close for a softmax.
        l2, n3: The weights of `Σ|x|²` and `Σ|x|³` over the vectors of a training triple.
        dropout: The share of the coordinates of an anchor, and of its query, that are zeroed.
        pull: [relations], the weight of `‖W − I‖²` in the loss of each of a relation's triples.
        terms: The weight of each added loss term, by name.
        extra: Numbers by name, for a loss or a penalty of your own.
        relation_rate: The rate for the vectors of relations, if it is not `rate`.
    """

    rate: Any = 0.0
    margin: Any = 0.0
    bound_weight: Any = 0.0
    matrix_rate: Any = None
    evidence_rate: Any = None
    temperature: Any = 1.0
    own_weight: Any = 1.0
    scale: Any = None
    l2: Any = None
    n3: Any = None
    dropout: Any = None
    pull: Any = None
    terms: Any = None
    extra: Any = None
    relation_rate: Any = None

    def rate_of(self, kind: str, group: Group) -> Any:
        """The learning rate of a group of "entity", "relation" or "shared" parameters."""
        own = self.relation_rate if (kind, group.rate) == ("relation", "rate") else getattr(self, group.rate)
        return self.rate if own is None else own

    def slowed(self, factor: float) -> "Hyper":
        """With all rates multiplied."""
        rates = {
            name: getattr(self, name) for name in ("rate", "matrix_rate", "evidence_rate", "relation_rate")
        }
        return self._replace(**{name: rate * factor for name, rate in rates.items() if rate is not None})
