"""Reading and writing rows of parameter tables. Nothing here touches a whole table.

An id equal to a table's length is padding: reading it gives some real row, and writing it does nothing.
(JAX would take −1 for the last row.)
"""

from collections.abc import Mapping
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

Tree = TypeVar("Tree")


def length(tables: object) -> int:
    """The number of rows in a tree of tables, which is also the id for padding. Without tables, zero."""
    return next(map(len, jax.tree.leaves(tables)), 0)


def take(tables: Tree, ids: Array) -> Tree:
    """The rows at `ids`, of any shape, from each table in a tree."""
    return jax.tree.map(lambda table: table.at[ids].get(mode="clip", wrap_negative_indices=False), tables)


def take_relation(params: Mapping[str, Mapping[str, Array]], relation: Array) -> dict[str, Array]:
    """One relation's row as a scorer reads it, with the parameters that all relations share."""
    return {**take(params["relation"], relation), **params.get("shared", {})}


def put(tables: Tree, ids: Array, rows: Tree) -> Tree:
    """The tables with `rows` at `ids`, which are distinct but for padding."""
    return jax.tree.map(
        lambda table, new: table.at[ids].set(new, mode="drop", wrap_negative_indices=False), tables, rows
    )


def scratch(tables: object) -> Array:
    """Working space for `first_places`: an integer per row, whose value between calls does not matter."""
    return jnp.zeros(length(tables) + 1, jnp.int32)


def first_places(ids: Array, space: Array) -> tuple[Array, Array]:
    """Where in `ids` each of them first stands, without sorting; and the space, to pass in next time.

    >>> first_places(jnp.array([2, 0, 2, 1, 0]), scratch(jnp.ones(3)))[0].tolist()
    [0, 1, 0, 3, 1]
    """
    space = space.at[ids].set(len(ids)).at[ids].min(jnp.arange(len(ids)))
    return take(space, ids), space
