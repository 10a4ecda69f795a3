"""The state that the update carries. In it every parameter is a table, and inverses follow the relations."""

import flax.struct
import jax
import jax.numpy as jnp
import optax

from stranse_jax.scorers.base import Params


@flax.struct.dataclass
class State:
    """The tables, and the optimiser's state for each kind of them."""

    params: Params
    optimizer: dict[str, optax.OptState]


def as_tables(params: Params) -> Params:
    """A model's parameters as the update holds them."""
    held = {kind: dict(arrays) for kind, arrays in params.items() if kind != "inverse"}
    if "inverse" in params:
        held["relation"] = jax.tree.map(
            lambda *both: jnp.concatenate(both), params["relation"], params["inverse"]
        )
    if "shared" in params:
        held["shared"] = jax.tree.map(lambda x: x[None], params["shared"])
    return held


def as_model(held: Params, reciprocal: bool) -> Params:
    """The other way: every array in its logical shape."""
    params = {kind: dict(arrays) for kind, arrays in held.items()}
    if reciprocal:
        params["relation"] = {name: x[: len(x) // 2] for name, x in held["relation"].items()}
        params["inverse"] = {name: x[len(x) // 2 :] for name, x in held["relation"].items()}
    if "shared" in held:
        params["shared"] = {name: x[0] for name, x in held["shared"].items()}
    return params
