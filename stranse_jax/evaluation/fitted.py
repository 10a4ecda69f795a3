"""All that decides an embedding's scores."""

import dataclasses
from typing import Any

from stranse_jax.evidence import weights
from stranse_jax.evidence.term import Evidence
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.parallel import tables
from stranse_jax.parallel.placement import Placement
from stranse_jax.scorers.base import Params, Scorer


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    """A scorer with its parameters, and with the graph's evidence if it has weights for that.

    Attributes:
        relations: How many the graph has. If it is given, a model with twice as many rows is reciprocal.
        placement: The devices that rank. If they are those of several processes, all rank together.
    """

    scorer: Scorer
    params: Params
    relations: int = 0
    evidence: Evidence | None = None
    placement: Placement | None = None

    @classmethod
    def of(cls, scorer: Scorer, params: Params, graph: Graph, placement: Placement | None = None) -> "Fitted":
        sizes = len(graph.entities), len(graph.relations)
        evidence = Evidence(graph.train, *sizes) if weights.has_evidence(scorer) else None
        return cls(scorer, params, len(graph.relations), evidence, placement)

    def having(self, params: Params) -> "Fitted":
        """The same with other values of the parameters."""
        return dataclasses.replace(self, params=params)

    def directed(self, side: Side, relation: Any) -> tuple[Side, Any]:
        """The side and the relation ids that the scorer is asked for, to answer queries on this side.

        A reciprocal model finds heads as tails of the inverse relation.
        """
        if side == Side.HEAD and 0 < self.relations < tables.length(self.params["relation"]):
            return Side.TAIL, relation + self.relations
        return side, relation
