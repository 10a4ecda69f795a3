"""STransE past the paper's Hits@10 on WN18, in seconds."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=64, scale=11.0, rate=0.12, matrix_rate=0.015)
    config.update(epochs=12, horizon=12, validate_every=12)
    return config
