"""A loss of your own: the focal loss (Lin et al., 2017), which fades for triples that are already learnt.

stranse train --config=examples/own_loss.py --data=examples/cities.csv --workdir=runs/focal
"""

import jax.numpy as jnp

import stranse_jax
from stranse_jax.training import losses


def focal(positive, negatives, mask, hyper):
    cross_entropy = losses.softmax(positive, negatives, mask, hyper)
    return (1.001 - jnp.exp(-cross_entropy)) ** hyper.extra["focus"] * cross_entropy


def get_config():
    config = stranse_jax.get_config("paper:stranse")
    config.loss = focal
    config.extra.focus = 2.0
    return config
