"""Knowledge-graph embeddings in JAX: `train` a `Model` on a graph, or `load` one, and ask it questions."""

import importlib
from typing import TYPE_CHECKING, Any

from stranse_jax.errors import UserError

if TYPE_CHECKING:
    from stranse_jax.config.recipes import get_config
    from stranse_jax.graph.inspection import inspect_graph
    from stranse_jax.graph.load import load_graph
    from stranse_jax.model.model import Model, load
    from stranse_jax.report.comparison import compare
    from stranse_jax.report.page import write_report
    from stranse_jax.run.run import train
    from stranse_jax.run.update import update
    from stranse_jax.sweeps.sweep import sweep

__all__ = [
    "Model",
    "UserError",
    "compare",
    "get_config",
    "inspect_graph",
    "load",
    "load_graph",
    "sweep",
    "train",
    "update",
    "write_report",
]

_MODULES = {
    "Model": "model.model",
    "compare": "report.comparison",
    "get_config": "config.recipes",
    "inspect_graph": "graph.inspection",
    "load": "model.model",
    "load_graph": "graph.load",
    "sweep": "sweeps.sweep",
    "train": "run.run",
    "update": "run.update",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without JAX."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
