"""What the exporters need to know of a model."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.scorers.base import Params, Scorer


class Exportable(Protocol):
    """A trained model: its description, its scorer and parameters, and its graph."""

    @property
    def description(self) -> Mapping[str, Any]: ...
    @property
    def scorer(self) -> Scorer: ...
    @property
    def params(self) -> Params: ...
    @property
    def graph(self) -> Graph: ...
    @property
    def is_trained(self) -> Mapping[str, np.ndarray]: ...
    def entity_vectors(self) -> np.ndarray: ...
