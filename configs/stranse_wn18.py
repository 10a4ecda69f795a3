"""The paper's recipe for WN18: 1,000 epochs of TransE, then 2,000 of STransE."""

from ml_collections import ConfigDict

from stranse_jax.configs import plain


def get_config() -> ConfigDict:
    config = plain.get_config()
    config.dim = 50
    config.norm = 1
    config.loss = "margin"
    config.margin = 5.0
    config.bound_weight = 2.0
    config.negatives = 1
    config.sampling = "bernoulli"
    config.optimizer = "sgd"
    config.rate = 0.0005
    config.epochs = 2000
    config.keep = "last"
    config.validate_every = 250
    config.warm_start.epochs = 1000
    return config
