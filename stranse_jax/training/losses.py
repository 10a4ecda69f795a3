"""Losses of one triple, from its score and its negatives'. A batch's loss is their sum, not their mean.

Each is `loss(positive, negatives, mask, hyper)`: the true triple's score s, the [N] scores sᵢ of its
negatives, whether each of those counts and is no padding, and the settings, whose `margin` is γ.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.training.hyper import Hyper


@dataclasses.dataclass(frozen=True)
class Loss:
    """A loss, with what training may assume of it.

    Attributes:
        sparse: It is exactly zero, gradient included, for triples that are already learnt.
        weighted: It estimates a sum over all entities, so a pooled negative's log weight joins its score.
    """

    apply: Callable[[Array, Array, Array, Hyper], Array]
    sparse: bool = False
    weighted: bool = False

    @property
    def __name__(self) -> str:
        return self.apply.__name__


def margin(positive: Array, negatives: Array, mask: Array, hyper: Hyper) -> Array:
    """`Σᵢ [γ − s + sᵢ]₊`, the margin-based ranking loss of STransE's paper (Nguyen et al., 2016).

    >>> float(margin(-1.0, jnp.array([-1.5, -4.0]), jnp.array([True, True]), Hyper(margin=1.0)))
    0.5
    """
    return jnp.sum(jax.nn.relu(hyper.margin - positive + negatives), where=mask)


def logistic(positive: Array, negatives: Array, mask: Array, hyper: Hyper) -> Array:
    """`−ln σ(γ + s) − meanᵢ ln σ(−γ − sᵢ)`: true triples nearer than the margin, and false ones farther."""
    return _weighted_logistic(positive, negatives, mask.astype(negatives.dtype), hyper)


def adversarial(positive: Array, negatives: Array, mask: Array, hyper: Hyper) -> Array:
    """The logistic loss with its negatives weighted by `softmax(α sᵢ)`, held constant (Sun et al., 2019)."""
    logits = jax.lax.stop_gradient(jnp.where(mask, hyper.temperature * negatives, -jnp.inf))
    weights = jnp.where(mask, jnp.exp(logits - logits.max()), 0.0)
    return _weighted_logistic(positive, negatives, weights, hyper)


def softmax(positive: Array, negatives: Array, mask: Array, hyper: Hyper) -> Array:
    """`ln(1 + Σᵢ exp(γ − s + sᵢ))`: cross-entropy over the truth, less the margin, and its negatives."""
    negatives, positive = jnp.where(mask, negatives, -jnp.inf), positive - hyper.margin
    top = jax.lax.stop_gradient(jnp.maximum(negatives.max(), positive))
    return top - positive + jnp.log(jnp.exp(positive - top) + jnp.sum(jnp.exp(negatives - top)))


def _weighted_logistic(positive: Array, negatives: Array, weights: Array, hyper: Hyper) -> Array:
    against = jnp.sum(weights * jax.nn.softplus(hyper.margin + negatives)) / jnp.maximum(weights.sum(), 1.0)
    return jax.nn.softplus(-hyper.margin - positive) + against


LOSSES = {
    "margin": Loss(margin, sparse=True),
    "logistic": Loss(logistic),
    "adversarial": Loss(adversarial),
    "softmax": Loss(softmax, weighted=True),
    "full_softmax": Loss(softmax, weighted=True),  # with `Corruption.all_entities`
}
