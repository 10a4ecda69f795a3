"""STransE past the paper's Hits@10 on WN18, in seconds."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=96, scale=17.0, own_negative=False, rate=0.1, matrix_rate=0.012)
    config.update(cpu_epochs=14, validate_every=14)
    return config
