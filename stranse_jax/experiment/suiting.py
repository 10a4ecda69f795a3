"""The settings that suit a graph, from its statistics."""

from collections.abc import Mapping
from typing import Any

from stranse_jax.graph.graph import Graph


def settings(graph: Graph, given: Mapping[str, Any]) -> dict[str, Any]:
    """What to change in the plain recipe."""
    return {}
