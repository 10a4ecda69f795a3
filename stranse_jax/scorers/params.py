"""The usual kinds of parameter, with their starting values and constraints."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers.base import Param, Row
from stranse_jax.scorers.constraints import unit_ball, unit_length, variance_range


def small(key: Array, shape: tuple[int, ...]) -> Array:
    """Normal, with a deviation of one over the length of the last axis."""
    return jax.random.normal(key, shape) / shape[-1]


def filled(value: float) -> Callable[[Array, tuple[int, ...]], Array]:
    """Starts every entry at `value`."""
    return lambda key, shape: jnp.full(shape, value)


def eye(key: Array, shape: tuple[int, ...]) -> Array:
    """Identity. The matrices that start so are the ones that training can pull back toward it."""
    return jnp.eye(shape[0], shape[1])


def vector(dim: int) -> Param:
    """A vector in the unit ball, drawn from a normal distribution of deviation 1/dim."""
    return Param((dim,), small, unit_ball)


def free(*shape: int, shared: bool = False) -> Param:
    """An array without constraints, of normal entries whose rows have a length of about 1."""
    return Param(shape, lambda key, shape: jax.random.normal(key, shape) / shape[-1] ** 0.5, shared=shared)


def zeros(*shape: int, shared: bool = False, frozen: bool = False) -> Param:
    """An array without constraints that starts at zero."""
    return Param(shape, filled(0.0), shared=shared, frozen=frozen)


def unit_vector(dim: int) -> Param:
    """A vector of length 1."""
    return Param((dim,), small, unit_length)


def variance(dim: int) -> Param:
    """Variances that start at a half and stay within their range. No penalty on size falls on them."""
    return Param((dim,), filled(0.5), variance_range, squares=jnp.zeros_like)


def complex_vector(dim: int, project: Callable[[Array], Array] = unit_ball) -> Param:
    """`dim` real parts, then as many imaginary ones. Penalties fall on the moduli."""
    return Param((2 * dim,), small, project, squares=lambda row: row[:dim] ** 2 + row[dim:] ** 2)


def matrix(dim: int, rows: int | None = None) -> Param:
    """A matrix with `dim` columns that starts at identity. It is square unless `rows` is given."""
    return Param((rows or dim, dim), eye)


def of_module(
    module: Any, *shapes: tuple[int, ...], shared: bool = True, **arguments: Any
) -> tuple[dict[str, Param], Callable[..., Any]]:
    """A Flax linen module's parameters, to declare among a relation's, and `apply(relation, *inputs)`.

    Args:
        shapes: Those of the inputs that the module will get for one triple.
        shared: One module serves all relations. Otherwise each has its own.
        arguments: Keywords that the module is called with. `apply` takes others that override them, and
            `key=`, which becomes the module's "dropout" stream.
    """
    from flax import traverse_util

    def fresh(key: Array) -> dict[str, Array]:
        variables = module.init(key, *map(jnp.zeros, shapes), **arguments)
        return traverse_util.flatten_dict(variables["params"], sep=".")

    def init(name: str, key: Array, shape: tuple[int, ...]) -> Array:
        return fresh(key)[name]

    prefix, blank = (
        f"{module.name or type(module).__name__}.",
        jax.eval_shape(lambda: fresh(jax.random.key(0))),
    )

    def apply(relation: Row, *inputs: Array, key: Array | None = None, **more: Any) -> Any:
        own = traverse_util.unflatten_dict({name: relation[prefix + name] for name in blank}, sep=".")
        streams = None if key is None else {"dropout": key}
        return module.apply({"params": own}, *inputs, rngs=streams, **(arguments | more))

    declared = {
        prefix + name: Param(x.shape, functools.partial(init, name), shared=shared)
        for name, x in blank.items()
    }
    return declared, apply
