"""Starting a run from other vectors, matched by label."""

from collections.abc import Sequence

from stranse_jax.graph.graph import Graph
from stranse_jax.scorers.base import Params
from stranse_jax.training.loop import Stage


def starting_params(source: str, stages: Sequence[Stage], graph: Graph) -> Params | None:
    return None
