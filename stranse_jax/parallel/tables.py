"""Reading and writing rows of parameter tables. Nothing here touches a whole table.

An id equal to a table's length is padding: reading it gives some real row, and writing it does nothing.
(JAX would take −1 for the last row.) Where devices share the entities out, a `Shard` or a `Part` stands in
for their tables, and `take` reads it by the same ids.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

AXIS = "devices"
_REGISTER = 16


@dataclasses.dataclass(frozen=True)
class Shard:
    """Within a `pmap`, this device's run of rows from tables of `length` rows. All devices read together."""

    own: Any
    length: int

    def places(self, ids: Array) -> Array:
        """The ids as rows of `own`, for `put`. Those of other devices become its padding."""
        size = length(self.own)
        places = ids - jax.lax.axis_index(AXIS) * size
        return jnp.where((places >= 0) & (places < size) & (ids < self.length), places, size)

    def take(self, ids: Array) -> Any:
        """Each device offers its rows for everyone's ids, and zeros for the rest. The sums are exact."""
        places = self.places(jax.lax.all_gather(jnp.minimum(ids, self.length - 1), AXIS))
        offered = _where(places < length(self.own), take(self.own, places), None)
        return jax.lax.psum_scatter(offered, AXIS)


class Part(NamedTuple):
    """What one device needs to rank by itself: the rows from `start` on, and those of the sorted `guests`."""

    own: Any
    start: Any
    guests: Any
    guest_rows: Any

    def take(self, ids: Array) -> Any:
        places = ids - self.start
        guests = take(self.guest_rows, jnp.searchsorted(self.guests, ids, method="scan_unrolled"))
        return _where((places >= 0) & (places < length(self.own)), take(self.own, places), guests)


def _where[Tree](mask: Array, rows: Tree, others: Tree | None) -> Tree:
    def choose(row: Array, other: Any = 0) -> Array:
        return jnp.where(jnp.expand_dims(mask, range(mask.ndim, row.ndim)), row, other)

    return jax.tree.map(choose, rows) if others is None else jax.tree.map(choose, rows, others)


def length(tables: object) -> int:
    """The number of rows in a tree of tables, which is also the id for padding. Without tables, zero."""
    return tables.length if isinstance(tables, Shard) else next(map(len, jax.tree.leaves(tables)), 0)


def take[Tree](tables: Tree, ids: Array) -> Tree:
    """The rows at `ids`, of any shape, from each table in a tree."""
    if isinstance(tables, Shard | Part):
        return tables.take(ids)
    return jax.tree.map(lambda table: table.at[ids].get(mode="clip", wrap_negative_indices=False), tables)


def take_relation(params: Mapping[str, Mapping[str, Array]], relation: Array) -> dict[str, Array]:
    """One relation's row as a scorer reads it, with the parameters that all relations share."""
    return {**take(params["relation"], relation), **params.get("shared", {})}


def put[Tree](tables: Tree, ids: Array, rows: Tree) -> Tree:
    """The tables with `rows` at `ids`, which are distinct but for padding."""
    return jax.tree.map(lambda table, new: _scatter("set", table, ids, new), tables, rows)


def add[Tree](tables: Tree, ids: Array, rows: Tree) -> Tree:
    """The tables with `rows` added at `ids`, which may repeat."""
    return jax.tree.map(lambda table, new: _scatter("add", table, ids, new), tables, rows)


def _scatter(how: str, table: Array, ids: Array, rows: Array) -> Array:
    """On a CPU, XLA vectorises only rows that fill whole registers, so the columns past those go apart."""
    cut = table.shape[1] // _REGISTER * _REGISTER if table.ndim == 2 else 0

    def whole(table: Array) -> Array:
        return getattr(table.at[ids], how)(rows, mode="drop", wrap_negative_indices=False)

    def in_two(table: Array) -> Array:
        for columns in slice(cut), slice(cut, None):
            write = getattr(table.at[ids, columns], how)
            table = write(rows[..., columns], mode="drop", wrap_negative_indices=False)
        return table

    if not cut or cut == table.shape[1] or ids.size == 1:  # For one row, two writes would copy the table.
        return whole(table)
    return jax.lax.platform_dependent(table, cpu=in_two, default=whole)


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
