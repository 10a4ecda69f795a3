"""Comparisons of two mapped entities. Each gives a score, so a distance is negated."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers import kernels
from stranse_jax.scorers.base import Comparison, Declared, Form, Row
from stranse_jax.scorers.kernels import root

_DISTANCES = {
    1: Comparison(lambda a, b, relation: -jnp.sum(jnp.abs(a - b)), kernels.L1),
    2: Comparison(lambda a, b, relation: -root(jnp.sum((a - b) ** 2)), kernels.L2),
}


def distance(norm: int) -> Comparison:
    """`−‖a − b‖` in the L1 or the L2 norm (not its square).

    >>> a, b = jnp.array([3.0, 0.0]), jnp.array([0.0, 4.0])
    >>> float(distance(1).apply(a, b, {})), float(distance(2).apply(a, b, {}))
    (-7.0, -5.0)
    """
    return _DISTANCES[norm]


def moduli() -> Comparison:
    """`−Σ |aᵢ − bᵢ|` over complex vectors, which hold real parts and then imaginary ones."""
    return Comparison(
        lambda a, b, relation: -jnp.sum(root(jnp.add(*jnp.split((a - b) ** 2, 2)))), kernels.MODULI
    )


def bilinear(
    form: Form,
    relation: Declared | None = None,
    finish: Callable[[Array, Row], Array] = lambda value, relation: value,
) -> Comparison:
    """`finish(form(a, b, r), r)`, which takes one matrix product against many candidates.

    Args:
        form: Gives a number or a vector, and is affine in `a` and in `b`. A run checks that when it starts.
        relation: The parameters that `form` and `finish` read.
        finish: Any function that makes one number of that.

    >>> dot, a = bilinear(lambda a, b, relation: a @ b + a[0]), jnp.array([1.0, 2.0])
    >>> float(dot.apply(a, a, {})), float(dot.bulk(a, a, {}))
    (6.0, 6.0)
    """
    return Comparison(
        lambda a, b, row: finish(form(a, b, row), row), kernels.folded(form, finish), relation or {}
    )
