"""A penalty of your own: an L1 penalty that makes translations sparse.

stranse train --config=examples/own_penalty.py --data=examples/cities.csv --workdir=runs/sparse
"""

import jax.numpy as jnp

import stranse_jax


def sparse_translation(head, relation, tail, hyper):
    return hyper.extra["sparsity"] * jnp.sum(jnp.abs(relation["translation"]))


def get_config():
    config = stranse_jax.get_config("paper:stranse")
    config.penalty = sparse_translation
    config.extra.sparsity = 0.05
    return config
