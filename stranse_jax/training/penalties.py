"""What one training triple adds to the loss whatever its negatives are."""

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.evidence import weights
from stranse_jax.scorers import params
from stranse_jax.scorers.base import Mapped, Row, Scorer
from stranse_jax.scorers.comparisons import root
from stranse_jax.training.hyper import Hyper


def bound(mapped: Mapped) -> Array:
    """`[‖x‖² − 1]₊` for a mapped entity. The gradient moves the matrix as well as the entity: if entities
    alone gave way, matrices would grow without limit."""
    excess = jnp.sum(jax.tree.leaves(mapped)[0] ** 2) - 1
    # Under an identity matrix a projected entity is right on the bound, where rounding must not decide.
    return jnp.where(excess <= 1e-5, 0.0, excess)


def sizes(scorer: Scorer, hyper: Hyper, kind: str, row: Row) -> Array:
    """The L2 and N3 penalties (Lacroix et al., 2018) on the vectors of an "entity" or a "relation"."""
    total = jnp.zeros(())
    for name, param in scorer.params[kind].items():
        if len(param.shape) == 1 and not param.frozen and not weights.is_used([name]):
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
