"""A scorer around a Flax module: `(h + MLP([h, r])) · t`, with one network for all relations.

stranse train --config=examples/flax_scorer.py --data=examples/cities.csv --workdir=runs/mlp
"""

import jax.numpy as jnp
from flax import linen

import stranse_jax
from stranse_jax.scorers import Move, Scorer, comparisons, maps, params


def mlp(dim: int, hidden: int = 64) -> Scorer:
    network = linen.Sequential([linen.Dense(hidden), linen.tanh, linen.Dense(dim)])
    weights, apply = params.of_module(network, (2 * dim,))
    move = Move(
        lambda head, relation: head + apply(relation, jnp.concatenate([head, relation["code"]])),
        relation={"code": params.free(dim), **weights},
    )
    dot = comparisons.bilinear(lambda query, tail, relation: query @ tail)
    return Scorer(maps.identity(dim), maps.identity(dim), dot, move)


def get_config():
    config = stranse_jax.get_config("plain")
    config.scorer = mlp
    config.options.hidden = 32
    return config
