"""STransE at its best on WN18RR."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=256, scale=11.0, own_weight=3.0, rate=0.06, matrix_rate=0.006)
    config.update(epochs=80, horizon=80, validate_every=20, validate_on=0)
    config.shared.uniform = 128
    return config
