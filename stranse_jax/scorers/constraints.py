"""The constraints of constrained SGD. There are five.

Four are projections. A `Param` names one, and the step applies it to each row that it has changed. The fifth,
STransE's bound on mapped entities, joins an entity to a matrix and has no projection: training holds it by a
penalty, and the copy that is ranked and saved meets it exactly.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers.base import Mapped, Param, Scorer

LEAST_VARIANCE, MOST_VARIANCE = 0.05, 5.0
MOST_FROBENIUS_NORM = 5.0


def unit_ball(vector: Array) -> Array:
    """`‖x‖₂ ≤ 1`: rescales a vector to length 1 if it is longer (Nguyen et al., 2016, for h, r and t).

    >>> unit_ball(jnp.array([0.0, 4.0])).tolist(), unit_ball(jnp.array([0.0, 0.5])).tolist()
    ([0.0, 1.0], [0.0, 0.5])
    """
    return vector / jnp.sqrt(jnp.maximum(jnp.sum(vector**2), 1.0))


def unit_length(vector: Array) -> Array:
    """`‖x‖₂ = 1`, for the normal of TransH's hyperplane (Wang et al., 2014)."""
    return vector / jnp.maximum(jnp.linalg.norm(vector), 1e-12)


def variance_range(variances: Array) -> Array:
    """`0.05 ≤ xᵢ ≤ 5`, for KG2E's variances (He et al., 2015)."""
    return jnp.clip(variances, LEAST_VARIANCE, MOST_VARIANCE)


def frobenius_ball(matrix: Array) -> Array:
    """`‖R‖_F ≤ 5`, for TATEC's matrices (García-Durán et al., 2015)."""
    return MOST_FROBENIUS_NORM * unit_ball(matrix / MOST_FROBENIUS_NORM)


def mapped_norm_penalty(mapped: Mapped) -> Array:
    """`[‖We‖² − 1]₊`, which holds `‖W₁h‖ ≤ 1` and `‖W₂t‖ ≤ 1` in training (Nguyen et al., 2016).

    Its gradient moves the matrix as well as the entity. If entities alone gave way, matrices would grow
    without limit.

    >>> float(mapped_norm_penalty(jnp.array([0.0, 2.0]))), float(mapped_norm_penalty(jnp.array([0.0, 0.5])))
    (3.0, 0.0)
    """
    excess = jnp.sum(jax.tree.leaves(mapped)[0] ** 2) - 1
    # Under an identity matrix a projected entity is right on the bound, where rounding must not decide.
    return jnp.where(excess <= 1e-5, 0.0, excess)


def shrink_to_mapped_norm(vectors: Any, largest_mapped_norms: Any) -> Any:
    """Meets that bound exactly: divides each entity by its largest `‖We‖` if that is above 1.

    A NumPy array is changed in place.
    """
    vectors /= largest_mapped_norms.clip(min=1)[:, None]
    return vectors


def unconstrained(scorer: Scorer) -> Scorer:
    """The scorer without unit balls, for vectors and for mapped entities. The other constraints stay."""

    def freed(name: str, param: Param) -> Param:
        return dataclasses.replace(param, project=lambda row: row) if param.project is unit_ball else param

    return dataclasses.replace(scorer.redeclaring(freed), bounded=None)


def with_constraint(scorer: Scorer, constraint: Callable[[str, Array], Array]) -> Scorer:
    """The scorer with one more projection, which follows each parameter's own.

    Args:
        constraint: From a parameter's name and one row of it, the nearest row that is allowed. It is not
            given frozen parameters, nor the weights of graph evidence.
    """

    def constrained(name: str, param: Param) -> Param:
        if param.frozen or not param.group.embedding:
            return param
        return dataclasses.replace(param, project=lambda row: constraint(name, param.project(row)))

    return scorer.redeclaring(constrained)
