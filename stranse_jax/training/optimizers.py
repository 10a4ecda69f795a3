"""Optimisers and schedules, from optax. A step applies an optimiser to a few rows, and to their state."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

Optimizer = Callable[[Any], optax.GradientTransformation]
"""From a learning rate to an optax optimiser, as `optax.sgd` is. It must treat each row by itself."""


def row_adagrad(learning_rate: Any, eps: float = 1e-8) -> optax.GradientTransformation:
    """AdaGrad with one accumulator for each row, of its gradients' mean square (Lerer et al., 2019).

    That is one number of state for an entity, where `optax.adagrad` keeps a second table. A dense array that
    all relations share has one for each entry of its first axis.
    """

    def init(params: Any) -> optax.ScaleByRssState:
        return optax.ScaleByRssState(jax.tree.map(lambda x: jnp.zeros(x.shape[:1]), params))

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, optax.ScaleByRssState]:
        squares = jax.tree.map(lambda x: jnp.mean(x**2, axis=range(1, x.ndim)), gradients)
        sums = optax.tree.add(state.sum_of_squares, squares)
        directions = jax.tree.map(
            lambda x, total: x * jnp.expand_dims(jax.lax.rsqrt(total + eps), range(1, x.ndim)),
            gradients,
            sums,
        )
        return directions, optax.ScaleByRssState(sums)

    return optax.chain(
        optax.GradientTransformation(init, update), optax.scale_by_learning_rate(learning_rate)
    )


OPTIMIZERS: dict[str, Optimizer] = {
    "sgd": optax.sgd,
    "adagrad": optax.adagrad,
    "row_adagrad": row_adagrad,
    "adadelta": optax.adadelta,
    "adam": optax.adam,
}

SCHEDULES: dict[str, Callable[[int], optax.Schedule]] = {
    "constant": lambda horizon: optax.constant_schedule(1.0),
    "linear": lambda horizon: optax.linear_schedule(1.0, 0.02, horizon),
    "cosine": lambda horizon: optax.cosine_decay_schedule(1.0, horizon, alpha=0.02),
}
"""For a horizon, the factor on all rates after a number of epochs. Past the horizon it stays."""
