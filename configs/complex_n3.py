"""Written complex_n3:DATA, for fb15k, fb15k237 or wn18rr. ComplEx with the N3 penalty, tuned for each."""

from ml_collections import ConfigDict

from stranse_jax.configs import paper
from stranse_jax.errors import UserError

_SETTINGS = {
    "fb15k": {"dim": 400, "n3": 0.003, "rate": 0.3, "cpu_epochs": 16},
    "fb15k237": {"dim": 256, "n3": 0.05, "rate": 0.3, "cpu_epochs": 36},
    "wn18rr": {
        **{"dim": 192, "n3": 0.1, "rate": 0.2, "relation_rate": 0.0, "cpu_epochs": 50, "own_negative": False},
        **{"shared": {"uniform": 512}, "batch": {"tile_size": 128}},
    },
}


def get_config(data: str) -> ConfigDict:
    """Lacroix et al. (ICML 2018) take a softmax over all entities. A large pool estimates it sooner."""
    if (data := data.replace("-", "")) not in _SETTINGS:
        raise UserError(f"complex_n3 is tuned for {', '.join(_SETTINGS)}, not {data!r}")
    config = paper.get_config("complex")
    config.update(own_negative=True, patience=0)
    config.update(_SETTINGS[data])
    return config
