"""A constraint of your own: entities without negative coordinates (Ding et al., 2018).

stranse train --config=examples/own_constraint.py --data=examples/cities.csv --workdir=runs/nonnegative
"""

import jax.numpy as jnp

import stranse_jax


def nonnegative_entities(name, row):
    return jnp.maximum(row, 0) if name == "entity" else row


def get_config():
    config = stranse_jax.get_config("paper:stranse")
    config.constraint = nonnegative_entities
    return config
