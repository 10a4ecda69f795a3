"""STransE with path evidence on WN18RR. Paths add most to a model that stops early."""

from ml_collections import ConfigDict

from stranse_jax.configs import stranse_wn18rr_best


def get_config() -> ConfigDict:
    config = stranse_wn18rr_best.get_config()
    config.update(dim=256, scale=11.0, rate=0.06, matrix_rate=0.006, epochs=20, horizon=80)
    config.shared.uniform = 128
    config.evidence.paths = True
    return config
