"""Fast forms of the built-in comparisons, and all that training and ranking know about them.

Nothing here changes a score by more than rounding, and nothing here is needed to write a scorer. A `Kernel`
is a `Comparison`'s `bulk` that also says how its work is best laid out.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers.base import Comparison, Form, Mapped, Row

Encoded = tuple[Mapped, Any]
"""An entity as it enters a kernel, with its `Kernel.total` or else None."""

_MOST_UNROLLED = 128
_CHAIN = 13


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A fast form of a comparison. Calling it scores one pair.

    Attributes:
        tails: The form that is fast for one head against many tails.
        heads: That for many heads against one tail. It is given by a kernel that folds the relation and the
            query into one vector, which pays off even for a few candidates.
        is_distance: The score depends on `head − tail` alone, and not on its sign.
        by_coordinate: `tails` reads one coordinate at a time, so candidates should lie along the last axis.
            Its gradient is slow.
        differentiable: What training takes in place of a form that goes by coordinate.
        total, with_totals: The score is `with_totals(a, b, total(a) + total(b))`, so that each entity's
            total is worked out once, and not for each pair.
    """

    tails: Form
    heads: Form | None = None
    is_distance: bool = False
    by_coordinate: bool = False
    differentiable: Form | None = None
    total: Callable[[Mapped], Array] | None = None
    with_totals: Callable[[Mapped, Mapped, Array], Array] | None = None

    def __call__(self, head: Mapped, tail: Mapped, relation: Row) -> Array:
        return self.tails(head, tail, relation)

    @property
    def candidate_axis(self) -> int:
        """The axis along which a block's candidates lie."""
        return -1 if self.by_coordinate else 0

    def encode(self, mapped: Mapped) -> Encoded:
        """A mapped entity with its total."""
        return mapped, self.total(mapped) if self.total else None

    def pair(self, asks_tail: bool, query: Encoded, candidate: Encoded, relation: Row) -> Array:
        """The score of a query and a candidate. With the query first, products come out in that order."""
        if self.with_totals:
            return self.with_totals(query[0], candidate[0], query[1] + candidate[1])
        if asks_tail or self.is_distance:
            return self.tails(query[0], candidate[0], relation)
        return (self.heads or self.tails)(candidate[0], query[0], relation)


def for_ranking(compare: Comparison) -> Kernel:
    """The fastest form that a comparison has for scoring many queries against many candidates."""
    return compare.bulk if isinstance(compare.bulk, Kernel) else Kernel(compare.bulk or compare.apply)


def for_pools(compare: Comparison) -> Kernel:
    """The fastest form with a gradient, for negatives that many queries share."""
    kernel = for_ranking(compare)
    if kernel.by_coordinate:
        return Kernel(kernel.differentiable or compare.apply, is_distance=kernel.is_distance)
    return kernel


def for_few(compare: Comparison) -> Kernel:
    """The fastest form with a gradient, for the few candidates that a query has to itself."""
    kernel = for_ranking(compare)
    return kernel if kernel.heads else Kernel(compare.apply, is_distance=kernel.is_distance)


def translate(mapped: Array, relation: Row) -> Array:
    """`x + r`. Under a distance, a head query subtracts r from its one tail and spares moving all heads."""
    return mapped + relation["translation"]


def translate_back(mapped: Array, relation: Row) -> Array:
    """`x − r`."""
    return mapped - relation["translation"]


def computed_once(value: Any) -> Any:
    """Keeps XLA from working out again for each pair what depends on one entity or relation only."""
    return jax.lax.optimization_barrier(value)


def root(x: Array) -> Array:
    """A square root whose gradient at zero is zero, not NaN."""
    return jnp.where(x <= 0, 0.0, jnp.sqrt(jnp.where(x <= 0, 1.0, x)))


def unrolled_sum(
    term: Callable[..., Array], *vectors: Array, chain: Callable[[list[Array]], Array] | None = None
) -> Array:
    """`Σᵢ term(aᵢ, bᵢ, …)` for a form that goes by coordinate.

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


def scanned_sum(term: Callable[..., Array], *vectors: Array) -> Array:
    """`Σᵢ term(aᵢ, bᵢ, …)` with a gradient that is fast over many pairs.

    For the gradient of a plain sum, XLA on a CPU writes out arrays of [queries, candidates, dim]. A loop over
    the coordinates that works each term out again keeps only [queries, candidates], which fits in the cache.
    An accelerator fuses the plain sum, and would wait on a loop.
    """
    again = jax.checkpoint(term, prevent_cse=False)

    def looped(*vectors: Array) -> Array:
        start = jnp.zeros((), vectors[0].dtype)
        return jax.lax.scan(lambda total, coordinates: (total + again(*coordinates), None), start, vectors)[0]

    return jax.lax.platform_dependent(*vectors, cpu=looped, default=lambda *vectors: jnp.sum(again(*vectors)))


def folded(form: Form, finish: Callable[[Array, Row], Array]) -> Kernel:
    """For a form that is affine in each side: its slope in the candidate is found once for a query."""
    return Kernel(
        tails=lambda a, b, relation: finish(_from_slope(lambda b: form(a, b, relation), b), relation),
        heads=lambda a, b, relation: finish(_from_slope(lambda a: form(a, b, relation), a), relation),
    )


def _from_slope(affine: Callable[[Mapped], Array], candidate: Mapped) -> Array:
    """`affine(candidate)` from its value and slope at zero, which do not depend on the candidate."""
    zero = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), candidate)
    products = jax.tree.map(
        lambda slope, x: jnp.tensordot(slope, x, x.ndim), jax.jacrev(affine)(zero), candidate
    )
    return sum(jax.tree.leaves(products), affine(zero))


def _l1_by_minima(a: Array, b: Array, sums: Array) -> Array:
    """As `|x − y| = x + y − 2 min(x, y)`, a pair needs two operations for each coordinate, and not three.

    With its factor, the sum runs on a processor's multiply-add units while the adders take the minima. XLA
    would move a constant factor out of the sum.
    """
    two = 0 * sums + 2
    return -jnp.abs(sums - unrolled_sum(lambda x, y: two * jax.lax.select(x < y, x, y), a, b))


def _l2_by_product(a: Array, b: Array, squares: Array) -> Array:
    """`‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b`, in which the only term with both vectors is a matrix product."""
    return -root(squares - 2 * jnp.inner(a, b))


def _gap(x: Array, y: Array) -> Array:
    return jax.lax.abs(x - y)


def _modulus(p: Array, q: Array, x: Array, y: Array) -> Array:
    return jax.lax.sqrt((p - x) * (p - x) + (q - y) * (q - y))


def _smooth_modulus(p: Array, q: Array, x: Array, y: Array) -> Array:
    """Its gradient at zero is zero, as `root`'s is, for one addition in place of two choices."""
    return jax.lax.sqrt((p - x) * (p - x) + (q - y) * (q - y) + 1e-20)


def _halves(a: Array, b: Array) -> list[Array]:
    return [*jnp.split(a, 2), *jnp.split(b, 2)]


L1 = Kernel(
    lambda a, b, relation: -unrolled_sum(_gap, a, b),
    is_distance=True,
    by_coordinate=True,
    differentiable=lambda a, b, relation: -scanned_sum(_gap, a, b),
    total=functools.partial(unrolled_sum, lambda x: x),
    with_totals=_l1_by_minima,
)
L2 = Kernel(
    lambda a, b, relation: _l2_by_product(a, b, jnp.sum(a**2) + jnp.sum(b**2)),
    is_distance=True,
    total=lambda x: jnp.sum(x**2),
    with_totals=_l2_by_product,
)
MODULI = Kernel(
    lambda a, b, relation: -unrolled_sum(_modulus, *_halves(a, b)),
    by_coordinate=True,
    differentiable=lambda a, b, relation: -scanned_sum(_smooth_modulus, *_halves(a, b)),
)
