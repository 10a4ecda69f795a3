"""STransE at its best on WN18."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=160, scale=16.0, own_weight=4.0, rate=0.09, matrix_rate=0.02)
    config.update(cpu_epochs=45, validate_every=15)
    return config
