"""Comparisons of diagonal Gaussians. An entity is a pair of its mean and its variance."""

import functools
import math
import operator

import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers import params
from stranse_jax.scorers.base import Comparison, Mapped, Param, Row
from stranse_jax.scorers.kernels import Kernel, computed_once, scanned_sum, unrolled_sum


def divergence(dim: int) -> Comparison:
    """`−KL(h − t ‖ r) = −½ Σ [(v + m²)/vᵣ + ln vᵣ − ln v − 1]`, with `m = μₕ − μₜ − μᵣ` and `v = vₕ + vₜ`."""

    def apply(a: Mapped, b: Mapped, relation: Row) -> Array:
        m, v, own = a[0] - b[0] - relation["mean"], a[1] + b[1], relation["variance"]
        return -jnp.sum((v + m**2) / own + jnp.log(own) - jnp.log(v) - 1) / 2

    def standardised(a: Mapped, b: Mapped, relation: Row) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """Both means over the relation's deviation, and the terms that have one entity only."""
        own = relation["variance"]
        scaled = (a[0] - relation["mean"]) / jnp.sqrt(own), b[0] / jnp.sqrt(own)
        return scaled, (jnp.sum(a[1] / own + jnp.log(own) - 1), jnp.sum(b[1] / own))

    def bulk(a: Mapped, b: Mapped, relation: Row) -> Array:
        scaled, apart = computed_once(standardised(a, b, relation))
        squares = unrolled_sum(lambda x, y: (x - y) * (x - y), *scaled)
        return (_sum_of_logs(a[1], b[1]) - squares - apart[0] - apart[1]) / 2

    def differentiable(a: Mapped, b: Mapped, relation: Row) -> Array:
        (x, y), apart = standardised(a, b, relation)
        squares = jnp.sum(x**2) + jnp.sum(y**2) - 2 * jnp.inner(x, y)
        return (scanned_sum(lambda v, w: jnp.log(v + w), a[1], b[1]) - squares - apart[0] - apart[1]) / 2

    return Comparison(apply, Kernel(bulk, by_coordinate=True, differentiable=differentiable), _relation(dim))


def likelihood(dim: int) -> Comparison:
    """The log of the expected likelihood: `−½ Σ [m²/u + ln u + ln 2π]`, with `u = vₕ + vₜ + vᵣ`."""

    def apply(a: Mapped, b: Mapped, relation: Row) -> Array:
        m, u = a[0] - b[0] - relation["mean"], a[1] + relation["variance"] + b[1]
        return -jnp.sum(m**2 / u + jnp.log(2 * math.pi * u)) / 2

    def bulk(a: Mapped, b: Mapped, relation: Row) -> Array:
        mean, spread = a[0] - relation["mean"], a[1] + relation["variance"]
        squares = unrolled_sum(lambda x, y, v, w: (x - y) * (x - y) / (v + w), mean, b[0], spread, b[1])
        return -(squares + _sum_of_logs(spread, b[1]) + dim * math.log(2 * math.pi)) / 2

    def differentiable(a: Mapped, b: Mapped, relation: Row) -> Array:
        def term(x: Array, y: Array, v: Array, w: Array) -> Array:
            return (x - y) * (x - y) / (v + w) + jnp.log(v + w)

        total = scanned_sum(term, a[0] - relation["mean"], b[0], a[1] + relation["variance"], b[1])
        return -(total + dim * math.log(2 * math.pi)) / 2

    return Comparison(apply, Kernel(bulk, by_coordinate=True, differentiable=differentiable), _relation(dim))


def _relation(dim: int) -> dict[str, Param]:
    return {"mean": params.vector(dim), "variance": params.variance(dim)}


def _sum_of_logs(a: Array, b: Array) -> Array:
    """`Σ ln(aᵢ + bᵢ)`, with one logarithm for a chain. Clipped variances keep its product within range."""
    return unrolled_sum(operator.add, a, b, chain=lambda sums: jnp.log(functools.reduce(operator.mul, sums)))
