"""Optimisers from optax, applied to a few rows of a table and to those rows of their state."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from stranse_jax.parallel import tables
from stranse_jax.scorers.base import Row


def scale_by_row_rss(eps: float = 1e-8) -> optax.GradientTransformation:
    """AdaGrad with one accumulator for a whole row, of its mean square. The state is a number per row."""

    def init(params: Any) -> optax.ScaleByRssState:
        return optax.ScaleByRssState(jax.tree.map(lambda table: jnp.zeros(len(table)), params))

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, optax.ScaleByRssState]:
        squares = jax.tree.map(lambda x: jnp.mean(x**2, axis=range(1, x.ndim)), gradients)
        sums = optax.tree.add(state.sum_of_squares, squares)
        directions = jax.tree.map(
            jax.vmap(lambda row, total: row * jax.lax.rsqrt(total + eps)), gradients, sums
        )
        return directions, optax.ScaleByRssState(sums)

    return optax.GradientTransformation(init, update)


OPTIMIZERS: dict[str, optax.GradientTransformation] = {
    "sgd": optax.identity(),
    "adagrad": optax.scale_by_rss(),
    "row_adagrad": scale_by_row_rss(),
    "adadelta": optax.scale_by_adadelta(),
    "adam": optax.scale_by_adam(),
}
"""Directions of descent, before the rate. Each must treat a row without regard to the others."""

SCHEDULES: dict[str, Callable[[int], optax.Schedule]] = {
    "constant": lambda horizon: optax.constant_schedule(1.0),
    "linear": lambda horizon: optax.linear_schedule(1.0, 0.02, horizon),
    "cosine": lambda horizon: optax.cosine_decay_schedule(1.0, horizon, alpha=0.02),
}
"""For a horizon, the factor on all rates after a number of epochs. Past the horizon it stays."""


def update_rows(
    optimizer: optax.GradientTransformation,
    project: Callable[[Row], dict[str, Array]],
    rates: Mapping[str, float],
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
    rows = jax.vmap(project)({name: rows[name] - rates[name] * directions[name] for name in rows})
    state = jax.tree.map(lambda x, new: tables.put(x, ids, new) if x.ndim else new, state, row_state)
    return tables.put(params, ids, rows), state
