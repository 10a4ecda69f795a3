"""Penalties on the size of parameters. The bound on mapped entities is among the constraints."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers import params
from stranse_jax.scorers.base import Row, Scorer
from stranse_jax.scorers.kernels import root
from stranse_jax.training.hyper import Hyper

Penalty = Callable[[Row, Row, Row, Hyper], Array]
"""What one training triple adds to the loss, from its head, relation and tail, and the settings."""


def l2_and_n3(scorer: Scorer, hyper: Hyper, kind: str, row: Row) -> Array:
    """`l2 · Σ|x|² + n3 · Σ|x|³` over the vectors of an "entity" or a "relation" (Lacroix et al., 2018)."""
    total = jnp.zeros(())
    for name, param in scorer.params[kind].items():
        if param.group.penalised and param.shape and not param.frozen:
            squares = param.squares(row[name])
            if hyper.l2 is not None:
                total += hyper.l2 * jnp.sum(squares)
            if hyper.n3 is not None:
                total += hyper.n3 * jnp.sum(squares * root(squares))
    return total


def from_identity(scorer: Scorer, relation: Row) -> Array:
    """`Σ ‖W − I‖²` over the relation's matrices that start at identity."""
    gaps = (
        jnp.sum((relation[name] - jnp.eye(param.shape[0], param.shape[1])) ** 2)
        for name, param in scorer.params["relation"].items()
        if param.init is params.eye
    )
    return sum(gaps, jnp.zeros(()))
