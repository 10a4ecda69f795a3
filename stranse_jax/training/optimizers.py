"""Optimisers from optax, applied to a few rows of a table and to those rows of their state."""

from collections.abc import Callable

import jax
import optax
from jax import Array

from stranse_jax import tables
from stranse_jax.scorers.base import Row

OPTIMIZERS: dict[str, optax.GradientTransformation] = {
    "sgd": optax.identity(),
    "adagrad": optax.scale_by_rss(),
    "adadelta": optax.scale_by_adadelta(),
    "adam": optax.scale_by_adam(),
}
"""Directions of descent, before the rate. Each must treat a row without regard to the others."""


def update_rows(
    optimizer: optax.GradientTransformation,
    project: Callable[[Row], dict[str, Array]],
    rate: float,
    params: dict[str, Array],
    state: optax.OptState,
    ids: Array,
    gradients: Row,
) -> tuple[dict[str, Array], optax.OptState]:
    """One projected step for the rows at distinct `ids`. Other rows, and their state, stay as they are."""
    rows = tables.take(params, ids)
    # A scalar in the state, such as Adam's count, belongs to the whole table.
    row_state = jax.tree.map(lambda x: tables.take(x, ids) if x.ndim else x, state)
    directions, row_state = optimizer.update(gradients, row_state, rows)
    rows = jax.vmap(project)(optax.tree.add_scale(rows, -rate, directions))
    state = jax.tree.map(lambda x, new: tables.put(x, ids, new) if x.ndim else new, state, row_state)
    return tables.put(params, ids, rows), state
