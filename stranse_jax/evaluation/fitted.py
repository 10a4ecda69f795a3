"""All that decides a score."""

import dataclasses

from stranse_jax.evidence import weights
from stranse_jax.evidence.term import Evidence
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.parallel.placement import Placement
from stranse_jax.scorers.base import Params, Scorer


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    """A scorer with its parameters, and with the graph's evidence if it has weights for that.

    Attributes:
        placement: The devices that rank. If they are those of several processes, all rank together.
    """

    scorer: Scorer
    params: Params
    evidence: Evidence | None = None
    placement: Placement | None = None

    @classmethod
    def of(cls, scorer: Scorer, params: Params, graph: Graph, placement: Placement | None = None) -> "Fitted":
        used = weights.is_used(scorer.params["relation"])
        evidence = Evidence(graph.train, len(graph.entities), len(graph.relations)) if used else None
        return cls(scorer, params, evidence, placement)

    def having(self, params: Params) -> "Fitted":
        return dataclasses.replace(self, params=params)

    def directed(self, side: Side) -> tuple[Side, Params]:
        """How the scorer answers a query: a reciprocal model finds heads as tails of the inverse relation."""
        params = {kind: arrays for kind, arrays in self.params.items() if kind != "inverse"}
        if "inverse" in self.params and side == Side.HEAD:
            return Side.TAIL, {**params, "relation": self.params["inverse"]}
        return side, params
