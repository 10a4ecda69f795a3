"""Losses of one triple, from its score and its negatives'. A batch's loss is their sum, not their mean."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.training.hyper import Hyper


@dataclasses.dataclass(frozen=True)
class Loss:
    """A loss: `apply(true score, [N] false scores, [N] whether each is real and no padding, settings)`.

    Attributes:
        sparse: It is exactly zero, gradient included, for triples that are already learnt.
        weighted: It estimates a sum over all entities, so a shared negative's log weight joins its score.
    """

    apply: Callable[[Array, Array, Array, Hyper], Array]
    sparse: bool = False
    weighted: bool = False


def hinge(true: Array, false: Array, real: Array, hyper: Hyper) -> Array:
    """`Σᵢ [γ − s + sᵢ]₊`.

    >>> float(hinge(-1.0, jnp.array([-1.5, -4.0]), jnp.array([True, True]), Hyper(margin=1.0)))
    0.5
    """
    return jnp.sum(jax.nn.relu(hyper.margin - true + false), where=real)


def logistic(true: Array, false: Array, real: Array, hyper: Hyper) -> Array:
    """`−ln σ(γ + s) − meanᵢ ln σ(−γ − sᵢ)`: true triples nearer than the margin, false ones farther."""
    return _against(true, false, real.astype(false.dtype), hyper)


def adversarial(true: Array, false: Array, real: Array, hyper: Hyper) -> Array:
    """The logistic loss with its negatives weighted by `softmax(α sᵢ)`, held constant (Sun et al., 2019)."""
    logits = jax.lax.stop_gradient(jnp.where(real, hyper.temperature * false, -jnp.inf))
    return _against(true, false, jnp.where(real, jnp.exp(logits - logits.max()), 0.0), hyper)


def softmax(true: Array, false: Array, real: Array, hyper: Hyper) -> Array:
    """`ln(1 + Σᵢ exp(γ − s + sᵢ))`: cross-entropy over the truth, less the margin, and its negatives."""
    false, true = jnp.where(real, false, -jnp.inf), true - hyper.margin
    top = jax.lax.stop_gradient(jnp.maximum(false.max(), true))
    return top - true + jnp.log(jnp.exp(true - top) + jnp.sum(jnp.exp(false - top)))


def _against(true: Array, false: Array, weights: Array, hyper: Hyper) -> Array:
    against = jnp.sum(weights * jax.nn.softplus(hyper.margin + false)) / jnp.maximum(weights.sum(), 1.0)
    return jax.nn.softplus(-hyper.margin - true) + against


LOSSES = {
    "margin": Loss(hinge, sparse=True),
    "logistic": Loss(logistic),
    "adversarial": Loss(adversarial),
    "softmax": Loss(softmax, weighted=True),
    "full_softmax": Loss(softmax, weighted=True),  # with every entity as a shared negative
}
