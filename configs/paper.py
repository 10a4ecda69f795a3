"""Written paper:MODEL. One model alone at k 100, with the loss, penalty and constraints that suit it."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config(model: str) -> ConfigDict:
    """What the model's record in `scorers/models.py` leaves open follows from the graph, as by default."""
    config = default.get_config()
    # A translation can rank a symmetric relation well only by ranking the query's own entity first.
    # A rotation can turn by half a circle instead.
    config.update(model=model, dim=100, own_negative=model == "rotate")
    return config
