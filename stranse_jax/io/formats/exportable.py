"""What the exporters need to know of a model."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.scorers.base import Params, Scorer


class Exportable(NamedTuple):
    """The parts of a `Model`, with the parameters as `split_inverses` gives them."""

    description: Mapping[str, Any]
    scorer: Scorer
    params: Params
    graph: Graph
    is_trained: Mapping[str, np.ndarray]
    entity_vectors: Callable[[], np.ndarray]
