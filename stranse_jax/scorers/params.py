"""The usual kinds of parameter, with their starting values and constraints."""

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers.base import Param


def unit_ball(vector: Array) -> Array:
    """Rescales a vector to L2 norm 1 if it is longer.

    >>> unit_ball(jnp.array([0.0, 4.0])).tolist(), unit_ball(jnp.array([0.0, 0.5])).tolist()
    ([0.0, 1.0], [0.0, 0.5])
    """
    return vector / jnp.sqrt(jnp.maximum(jnp.sum(vector**2), 1.0))


def vector(dim: int) -> Param:
    """A vector in the unit ball, drawn from a normal distribution of deviation 1/dim."""
    return Param((dim,), lambda key, shape: jax.random.normal(key, shape) / dim, unit_ball)


def matrix(dim: int) -> Param:
    """A square matrix that starts at identity."""
    return Param((dim, dim), lambda key, shape: jnp.eye(dim))
