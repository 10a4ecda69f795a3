"""How a step gets its rows, and how the gradients of repeated ids, and of all devices, are added up.

Each device differentiates its share of a batch's tiles. All then apply the same sums to distinct rows, so
their copies of a table cannot drift apart, even where adding to a repeated index is not deterministic.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from stranse_jax.parallel import tables
from stranse_jax.parallel.tables import AXIS
from stranse_jax.scorers.base import Params, Row
from stranse_jax.training.objective import KINDS, WHOLE, Rows, take_rows
from stranse_jax.training.state import State


class Gradients(NamedTuple):
    """The gradients of some rows of one kind of table. Without ids, they are those of whole arrays."""

    ids: Array | None
    rows: Row


Uses = dict[str, list[Gradients]]
"""By kind of table, each array of ids that a batch has, with the gradients of those rows."""


@dataclasses.dataclass(frozen=True)
class Local:
    """For one device, or for several that each have the whole batch. Nothing is exchanged."""

    def read(self, state: State, ids: Rows) -> Rows:
        """The rows at these ids."""
        return take_rows(self.readable(state), ids)

    def readable(self, state: State) -> Params:
        """The tables as `tables.take` reads them."""
        return state.params

    def merge(self, state: State, ids: Rows, gradients: Rows) -> tuple[State, dict[str, Gradients]]:
        """By kind, the ids with repeats turned into padding, and for each the sum of its gradients."""
        assert state.scratch is not None
        scratch, merged = dict(state.scratch), {}
        for kind, uses in self._collect(_uses(ids, gradients)).items():
            if any(use.ids is None for use in uses):
                merged[kind] = Gradients(None, self._sum(_dense(uses)))
            else:
                merged[kind], scratch[kind] = self._merge_rows(state, kind, uses, scratch[kind])
        return State(state.params, state.optimizer, state.sharded, scratch), merged

    def _merge_rows(
        self, state: State, kind: str, uses: Sequence[Gradients], scratch: Array
    ) -> tuple[Gradients, Array]:
        given = [(use.ids, use.rows) for use in uses if use.ids is not None]
        ids, padding = self._all_ids(jnp.concatenate([ids.ravel() for ids, _ in given])), len(scratch) - 1
        shapes = {name: (len(ids), *x.shape[given[0][0].ndim :]) for name, x in given[0][1].items()}
        if len(ids) == 1:
            return Gradients(ids, {name: x.reshape(shapes[name]) for name, x in given[0][1].items()}), scratch
        # The sums have a row for each id or, if those are fewer, for each row of the table.
        if is_by_row := len(ids) > padding:
            distinct = jnp.full(padding, padding).at[ids].set(ids, mode="drop", wrap_negative_indices=False)
        else:
            firsts, scratch = tables.first_places(ids, scratch)
            distinct = jnp.where(firsts == jnp.arange(len(ids)), ids, padding)
        sums = {name: jnp.zeros((len(distinct), *shape[1:])) for name, shape in shapes.items()}
        for some, rows in given:
            sums = tables.add(sums, some if is_by_row else tables.take(scratch, some), dict(rows))
        return Gradients(distinct, self._sum(sums)), scratch

    def _collect(self, uses: Uses) -> Uses:
        return uses

    def _all_ids(self, ids: Array) -> Array:
        return ids

    def _sum(self, rows: Row) -> Row:
        return rows


class Gathered(Local):
    """For CPU devices, whose adding is deterministic and whose every exchange is a long wait.

    They swap all ids and gradients in one go, and each merges them by itself.
    """

    def _collect(self, uses: Uses) -> Uses:
        def joined(use: Gradients) -> Gradients:
            return use if use.ids is not None else jax.tree.map(lambda x: x.sum(axis=0), use)

        return {kind: list(map(joined, each)) for kind, each in gather_at_once(uses).items()}


class Replicated(Local):
    """For accelerators. They swap ids, each merges its own gradients, and a `psum` adds the results."""

    def _all_ids(self, ids: Array) -> Array:
        return jax.lax.all_gather(ids, AXIS).ravel()

    def _sum(self, rows: Row) -> Row:
        return jax.lax.psum(rows, AXIS)


@dataclasses.dataclass(frozen=True)
class Sharded(Local):
    """Each device has a run of the entities' rows, with the optimiser's state for it.

    It gets the rows of its tiles from their owners, and steps its own rows by everyone's gradients. A row
    has one owner, so nothing can drift. Relations are replicated.

    Attributes:
        same_batch: Every device has the whole batch, so gradients need not travel.
    """

    same_batch: bool = False

    def read(self, state: State, ids: Rows) -> Rows:
        return super().read(state, self._spelt_out(state, ids))

    def readable(self, state: State) -> Any:
        return {**state.params, "entity": tables.Shard(state.params["entity"], state.sharded)}

    def merge(self, state: State, ids: Rows, gradients: Rows) -> tuple[State, dict[str, Gradients]]:
        return super().merge(state, self._spelt_out(state, ids), gradients)

    def _spelt_out(self, state: State, ids: Rows) -> Rows:
        """No device has the whole table, so a pool of all entities goes by their ids."""
        return ids._replace(pool=jnp.arange(state.sharded)) if ids.pool is WHOLE else ids

    def _merge_rows(
        self, state: State, kind: str, uses: Sequence[Gradients], scratch: Array
    ) -> tuple[Gradients, Array]:
        if kind != "entity":
            return super()._merge_rows(state, kind, uses, scratch)
        own = jax.tree.map(lambda *pieces: jnp.concatenate(pieces), *map(_flat, uses))
        ids, rows = own if self.same_batch else jax.lax.all_gather(own, AXIS, tiled=True)
        places, padding = self.readable(state)["entity"].places(ids), len(scratch) - 1
        firsts, scratch = tables.first_places(places, scratch)
        firsts = jnp.where(places == padding, len(ids), firsts)
        sums = tables.add(optax.tree.zeros_like(rows), firsts, rows)
        return Gradients(jnp.where(firsts == jnp.arange(len(ids)), places, padding), sums), scratch

    def _all_ids(self, ids: Array) -> Array:
        return ids if self.same_batch else Replicated()._all_ids(ids)

    def _sum(self, rows: Row) -> Row:
        return rows if self.same_batch else Replicated()._sum(rows)


Exchange = Local


def choose_exchange(devices: int, on_cpu: bool, sharded: bool = False) -> Exchange:
    """The exchange for a step under a `pmap` over `tables.AXIS`, with this many devices."""
    if devices == 1:
        return Local()
    return Sharded() if sharded else Gathered() if on_cpu else Replicated()


def gather_at_once(tree: Any) -> Any:
    """32-bit arrays from all devices, along a new first axis. They travel as one."""
    arrays, structure = jax.tree.flatten(tree)
    if jax.lax.axis_size(AXIS) == 1:
        return jax.tree.map(lambda x: x[None], tree)
    bits = jnp.concatenate([jax.lax.bitcast_convert_type(x, jnp.int32).ravel() for x in arrays])
    pieces = jnp.split(jax.lax.all_gather(bits, AXIS), np.cumsum([x.size for x in arrays[:-1]]), axis=1)
    found = (
        jax.lax.bitcast_convert_type(piece, x.dtype).reshape(len(piece), *x.shape)
        for piece, x in zip(pieces, arrays, strict=True)
    )
    return jax.tree.unflatten(structure, found)


def _uses(ids: Rows, gradients: Rows) -> Uses:
    uses: Uses = {}

    def note(kind: str, some: Any, rows: Row) -> None:
        if rows:
            uses.setdefault(kind, []).append(Gradients(None if some is WHOLE else some, rows))

    for kind, some, rows in zip(KINDS, ids, gradients, strict=True):
        jax.tree.map(functools.partial(note, kind), some, rows)
    return uses


def _dense(uses: Sequence[Gradients]) -> Row:
    """The gradients of whole arrays, with those of single rows added in."""
    total = dict(next(use.rows for use in uses if use.ids is None))
    for ids, rows in uses:
        if ids is not None:
            total = tables.add(total, ids, dict(rows))
    return total


def _flat(use: Gradients) -> Gradients:
    assert use.ids is not None
    flatten: Callable[[Array], Array] = functools.partial(
        jax.lax.collapse, start_dimension=0, stop_dimension=use.ids.ndim
    )
    return jax.tree.map(flatten, use)
