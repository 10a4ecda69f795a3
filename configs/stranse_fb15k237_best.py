"""STransE at its best on FB15k-237."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=192, scale=10.0, own_weight=3.0, rate=0.07, matrix_rate=0.006)
    config.update(cpu_epochs=24, validate_every=8, validate_on=4000)
    config.shared.uniform = 256
    return config
