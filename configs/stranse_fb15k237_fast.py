"""STransE on FB15k-237, in seconds."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=96, scale=10.0, rate=0.1, matrix_rate=0.01)
    config.update(cpu_epochs=10, validate_every=10)
    return config
