"""Losses of one triple, from its score and its negatives'. A batch's loss is their sum, not their mean."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array


@dataclasses.dataclass(frozen=True)
class Loss:
    """A loss: `apply(true score, [N] false scores, [N] whether each is real and no padding, margin)`.

    Attributes:
        sparse: It is exactly zero, gradient included, for triples that are already learnt.
    """

    apply: Callable[[Array, Array, Array, Array], Array]
    sparse: bool = False


def hinge(true: Array, false: Array, real: Array, margin: Array) -> Array:
    """`Σᵢ [γ − s + sᵢ]₊`.

    >>> float(hinge(-1.0, jnp.array([-1.5, -4.0]), jnp.array([True, True]), 1.0))
    0.5
    """
    return jnp.sum(jax.nn.relu(margin - true + false), where=real)


def logistic(true: Array, false: Array, real: Array, margin: Array) -> Array:
    """`−ln σ(γ + s) − meanᵢ ln σ(−γ − sᵢ)`: true triples nearer than the margin, false ones farther."""
    against = jnp.sum(jax.nn.softplus(margin + false), where=real)
    return jax.nn.softplus(-margin - true) + against / jnp.maximum(jnp.sum(real, dtype=false.dtype), 1)


def softmax(true: Array, false: Array, real: Array, margin: Array) -> Array:
    """`ln(1 + Σᵢ exp(γ − s + sᵢ))`: cross-entropy over the truth, less the margin, and its negatives."""
    return jax.nn.logsumexp(jnp.append(jnp.where(real, margin - true + false, -jnp.inf), 0.0))


LOSSES = {"margin": Loss(hinge, sparse=True), "logistic": Loss(logistic), "softmax": Loss(softmax)}
