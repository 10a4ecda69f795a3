"""The paper's recipe for FB15k: 1,000 epochs of TransE, then 2,000 of STransE."""

from ml_collections import ConfigDict

from stranse_jax.configs import stranse_wn18


def get_config() -> ConfigDict:
    config = stranse_wn18.get_config()
    config.dim = 100
    config.margin = 1.0
    config.bound_weight = 1.0
    config.rate = 0.0001
    return config
