"""Maps of an entity into a relation's space, and moves within it."""

import jax.numpy as jnp

from stranse_jax.scorers import params
from stranse_jax.scorers.base import Map, Move


def identity(dim: int) -> Map:
    """`e`: the entity's own vector."""
    return Map(lambda entity, relation: entity["entity"], entity={"entity": params.vector(dim)})


def linear(dim: int, name: str) -> Map:
    """`W e`, with a matrix `W` per relation under the given name."""
    return Map(
        # With the vector first, a batch of results comes out in rows and needs no transposing.
        lambda entity, relation: jnp.inner(entity["entity"], relation[name]),
        entity={"entity": params.vector(dim)},
        relation={name: params.matrix(dim)},
    )


def translation(dim: int) -> Move:
    """`x + r`, with a vector `r` per relation."""
    return Move(lambda x, relation: x + relation["translation"], {"translation": params.vector(dim)})
