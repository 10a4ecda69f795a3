"""STransE at its best on WN18."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=192, scale=15.0, own_weight=3.0, rate=0.08, matrix_rate=0.015)
    config.update(epochs=60, horizon=60, validate_every=20)
    config.shared.uniform = 128
    return config
