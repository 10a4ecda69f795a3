"""Comparisons of two vectors. Each gives a score, so a distance is negated."""

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers.base import Comparison, Row

_MOST_UNROLLED = 128
_CHAIN = 13


def distance(norm: int) -> Comparison:
    """`−‖a − b‖` in the L1 or the L2 norm (not its square).

    >>> a, b = jnp.array([3.0, 0.0]), jnp.array([0.0, 4.0])
    >>> float(distance(1).apply(a, b, {})), float(distance(2).apply(a, b, {}))
    (-7.0, -5.0)
    """
    return {1: Comparison(_l1, _l1_unrolled, by_coordinate=True), 2: Comparison(_l2, _l2_by_product)}[norm]


def _l1(a: Array, b: Array, relation: Row) -> Array:
    return -jnp.sum(jnp.abs(a - b))


def _l1_unrolled(a: Array, b: Array, relation: Row) -> Array:
    """With the coordinates written out, XLA vectorises over the pairs and keeps the sum in registers."""
    whole = len(a) - len(a) % _MOST_UNROLLED if len(a) > 2 * _MOST_UNROLLED else 0
    total = _sum_of_gaps(a[whole:], b[whole:])
    if whole:  # A long vector goes in pieces, to keep compiling quick.
        pieces = (a[:whole].reshape(-1, _MOST_UNROLLED), b[:whole].reshape(-1, _MOST_UNROLLED))
        total, _ = jax.lax.scan(lambda total, piece: (total + _sum_of_gaps(*piece), None), total, pieces)
    return -total


def _sum_of_gaps(a: Array, b: Array) -> Array:
    """Several short chains of additions, which a processor overlaps."""
    gaps = [jax.lax.abs(x - y) for x, y in zip(a, b, strict=True)]
    chains = [sum(gaps[i + 1 : i + _CHAIN], gaps[i]) for i in range(0, len(gaps), _CHAIN)]
    return sum(chains, jnp.zeros((), a.dtype))


def _l2(a: Array, b: Array, relation: Row) -> Array:
    return -_root(jnp.sum((a - b) ** 2))


def _l2_by_product(a: Array, b: Array, relation: Row) -> Array:
    """Over all pairs, the only term that needs both vectors is one matrix product."""
    return -_root(jnp.sum(a**2) + jnp.sum(b**2) - 2 * jnp.inner(a, b))


def _root(x: Array) -> Array:
    """A square root whose gradient at zero is zero, not NaN."""
    return jnp.where(x <= 0, 0.0, jnp.sqrt(jnp.where(x <= 0, 1.0, x)))
