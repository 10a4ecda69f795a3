"""Written paper:MODEL. One model of the paper's Table 3, or ComplEx or RotatE, in a shared regime."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config(model: str) -> ConfigDict:
    """The model keeps its constraints, stages and terms. The rest follows from the graph, as by default."""
    config = default.get_config()
    config.update(model=model, dim=100, constrained=True, reciprocal=False)
    # A translation can rank a symmetric relation well only by ranking the query's own entity first.
    config.own_negative = False
    return config
