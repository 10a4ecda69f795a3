"""STransE on WN18RR, in seconds."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=96, scale=12.0, rate=0.1, matrix_rate=0.01)
    config.update(cpu_epochs=24, validate_every=24)
    return config
