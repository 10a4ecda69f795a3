"""STransE at the paper's quality on FB15k, in a minute or two."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.update(model="stranse", dim=128, constrained=False, squared=True, own_negative=False)
    config.update(rate=0.4, matrix_rate=0.003, cpu_epochs=14, validate_every=14)
    config.shared.uniform = 96
    return config
