"""Maps of an entity into a relation's space, and moves within it."""

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers import kernels, params
from stranse_jax.scorers.base import Map, Move, Param, Row


def rows(**declared: Param) -> Map:
    """The entity's own parameters: the one array, or a tuple of several in the order given."""

    def apply(entity: Row, relation: Row) -> Array | tuple[Array, ...]:
        arrays = tuple(entity[name] for name in declared)
        return arrays if len(arrays) > 1 else arrays[0]

    return Map(apply, entity=declared)


def identity(dim: int) -> Map:
    """`e`: the entity's own vector."""
    return rows(entity=params.vector(dim))


def linear(dim: int, name: str, out: int | None = None) -> Map:
    """`W e`, with a matrix `W` per relation under the given name. It has `out` rows, by default `dim`."""
    return Map(
        # With the vector first, a batch of results comes out in rows and needs no transposing.
        lambda entity, relation: jnp.inner(entity["entity"], relation[name]),
        entity={"entity": params.vector(dim)},
        relation={name: params.matrix(dim, out)},
    )


def hyperplane(dim: int) -> Map:
    """`(I − p pᵀ) e`, with a unit vector `p` per relation."""

    def apply(entity: Row, relation: Row) -> Array:
        return entity["entity"] - jnp.inner(entity["entity"], relation["normal"]) * relation["normal"]

    return Map(apply, entity={"entity": params.vector(dim)}, relation={"normal": params.unit_vector(dim)})


def rank_one(dim: int, out: int) -> Map:
    """`(I + rₚ eₚᵀ) e`, with a second vector for each entity and relation. `I` is `out` × `dim`."""

    def apply(entity: Row, relation: Row) -> Array:
        resized = jnp.pad(entity["entity"][:out], (0, max(out - dim, 0)))
        return resized + jnp.sum(entity["entity_projection"] * entity["entity"]) * relation["projection"]

    return Map(
        apply,
        entity={"entity": params.vector(dim), "entity_projection": params.vector(dim)},
        relation={"projection": params.vector(out)},
    )


def translation(dim: int) -> Move:
    """`x + r`, with a vector `r` per relation."""
    return Move(kernels.translate, {"translation": params.vector(dim)})


def rotation(dim: int) -> Move:
    """`x ∘ exp(iθ)` for a complex vector, with angles `θ` per relation."""

    def apply(x: Array, relation: Row) -> Array:
        turn = jnp.concatenate([jnp.cos(relation["angles"]), jnp.sin(relation["angles"])])
        return complex_product(x, kernels.computed_once(turn))

    def anywhere(key: Array, shape: tuple[int, ...]) -> Array:
        return jax.random.uniform(key, shape, minval=-jnp.pi, maxval=jnp.pi)

    # One rotation is as large as another, so no penalty falls on angles.
    return Move(apply, {"angles": Param((dim,), anywhere, squares=jnp.zeros_like)})


def complex_product(a: Array, b: Array) -> Array:
    """The product, coordinate by coordinate, of vectors that hold real parts and then imaginary ones.

    >>> complex_product(jnp.array([0.0, 1.0]), jnp.array([0.0, 1.0])).tolist()
    [-1.0, 0.0]
    """
    (p, q), (x, y) = jnp.split(a, 2), jnp.split(b, 2)
    return jnp.concatenate([p * x - q * y, p * y + q * x])
