"""Comparisons of two mapped entities. Each gives a score, so a distance is negated."""

import functools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers.base import Comparison, Declared, Mapped, Row, WithTotals

_MOST_UNROLLED = 128
_CHAIN = 13


def distance(norm: int) -> Comparison:
    """`−‖a − b‖` in the L1 or the L2 norm (not its square).

    >>> a, b = jnp.array([3.0, 0.0]), jnp.array([0.0, 4.0])
    >>> float(distance(1).apply(a, b, {})), float(distance(2).apply(a, b, {}))
    (-7.0, -5.0)
    """
    return _DISTANCES[norm]


def moduli() -> Comparison:
    """`−Σ |aᵢ − bᵢ|` over complex vectors, which hold real parts and then imaginary ones."""

    def apply(a: Array, b: Array, relation: Row) -> Array:
        return -jnp.sum(root(jnp.add(*jnp.split((a - b) ** 2, 2))))

    def bulk(a: Array, b: Array, relation: Row) -> Array:
        def term(p: Array, q: Array, x: Array, y: Array) -> Array:
            return jax.lax.sqrt((p - x) * (p - x) + (q - y) * (q - y))

        return -unrolled_sum(term, *jnp.split(a, 2), *jnp.split(b, 2))

    return Comparison(apply, bulk, by_coordinate=True)


def bilinear(
    form: Callable[[Mapped, Mapped, Row], Array],
    relation: Declared | None = None,
    finish: Callable[[Array, Row], Array] = lambda value, relation: value,
) -> Comparison:
    """`finish(form(a, b, r), r)`, where `form` gives a number or a vector and is affine in `a` and in `b`.

    Against many candidates, all of `form` is folded into the query, which leaves one matrix product.

    >>> dot, a = bilinear(lambda a, b, relation: a @ b + a[0]), jnp.array([1.0, 2.0])
    >>> float(dot.apply(a, a, {})), float(dot.bulk(a, a, {})), float(dot.bulk_heads(a, a, {}))
    (6.0, 6.0, 6.0)
    """
    return Comparison(
        lambda a, b, row: finish(form(a, b, row), row),
        bulk=lambda a, b, row: finish(_folded(lambda b: form(a, b, row), b), row),
        bulk_heads=lambda a, b, row: finish(_folded(lambda a: form(a, b, row), a), row),
        relation=relation or {},
    )


def unrolled_sum(
    term: Callable[..., Array], *vectors: Array, chain: Callable[[list[Array]], Array] | None = None
) -> Array:
    """`Σᵢ term(aᵢ, bᵢ, …)` for a `by_coordinate` form.

    With the coordinates written out, XLA vectorises over the pairs and keeps the sum in registers. The terms
    go in short chains, which a processor overlaps. `chain` stands in for the sum of one of them.
    """
    add = functools.partial(functools.reduce, operator.add)

    def total(*pieces: Array) -> Array:
        terms = [term(*coordinates) for coordinates in zip(*pieces, strict=True)]
        chains = [(chain or add)(terms[i : i + _CHAIN]) for i in range(0, len(terms), _CHAIN)]
        return sum(chains, jnp.zeros((), vectors[0].dtype))

    size = len(vectors[0])
    whole = size - size % _MOST_UNROLLED if size > 2 * _MOST_UNROLLED else 0
    result = total(*(x[whole:] for x in vectors))
    if whole:  # A long vector goes in pieces, to keep compiling quick.
        pieces = [x[:whole].reshape(-1, _MOST_UNROLLED) for x in vectors]
        result, _ = jax.lax.scan(lambda result, piece: (result + total(*piece), None), result, pieces)
    return result


def root(x: Array) -> Array:
    """A square root whose gradient at zero is zero, not NaN."""
    return jnp.where(x <= 0, 0.0, jnp.sqrt(jnp.where(x <= 0, 1.0, x)))


def _l1(a: Array, b: Array, relation: Row) -> Array:
    return -jnp.sum(jnp.abs(a - b))


def _l1_unrolled(a: Array, b: Array) -> Array:
    return -unrolled_sum(lambda x, y: jax.lax.abs(x - y), a, b)


def _l1_by_minima(a: Array, b: Array, sums: Array) -> Array:
    """As `|x − y| = x + y − 2 min(x, y)`, a pair needs two operations for each coordinate, and not three.

    With its factor, the sum runs on a processor's multiply-add units while the adders take the minima. XLA
    would move a constant factor out of the sum.
    """
    two = 0 * sums + 2
    return -jnp.abs(sums - unrolled_sum(lambda x, y: two * jax.lax.select(x < y, x, y), a, b))


def _l2(a: Array, b: Array, relation: Row) -> Array:
    return -root(jnp.sum((a - b) ** 2))


def _l2_by_product(a: Array, b: Array, squares: Array) -> Array:
    """Over all pairs, the only term that needs both vectors is one matrix product."""
    return -root(squares - 2 * jnp.inner(a, b))


def _folded(affine: Callable[[Mapped], Array], candidate: Mapped) -> Array:
    """`affine(candidate)` from its value and slope at zero, which do not depend on the candidate."""
    zero = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), candidate)
    products = jax.tree.map(
        lambda slope, x: jnp.tensordot(slope, x, x.ndim), jax.jacrev(affine)(zero), candidate
    )
    return sum(jax.tree.leaves(products), affine(zero))


_DISTANCES = {
    1: Comparison(
        _l1,
        WithTotals(functools.partial(unrolled_sum, lambda x: x), _l1_by_minima, _l1_unrolled),
        by_coordinate=True,
        is_distance=True,
    ),
    2: Comparison(_l2, WithTotals(lambda x: jnp.sum(x**2), _l2_by_product), is_distance=True),
}
