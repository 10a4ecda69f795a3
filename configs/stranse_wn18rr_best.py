"""STransE at its best on WN18RR."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=192, scale=12.0, own_weight=3.0, rate=0.07, matrix_rate=0.007)
    config.update(cpu_epochs=40, validate_every=20, validate_on=0)
    return config
