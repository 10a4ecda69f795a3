"""The update: take rows, differentiate, merge repeated ids, step, project and put back, under `pmap`.

Every device holds all tables and differentiates its share of a batch's tiles. Devices exchange ids and the
gradients of those rows. Each then applies the same sums to distinct rows, so replicas cannot drift, even
where adding to a repeated index is not deterministic.

If the entities are sharded, each device has a run of their rows, with the optimiser's state for it. It gets
the rows of its tiles from their owners, and steps its own rows by everyone's gradients.

On a CPU, adding is deterministic and each exchange is a long wait. Devices there swap ids and gradients in
one go, and each merges them by itself. Under a sparse loss they share the screening instead, which is most
of the work, swap ids, and each make the same few updates.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from stranse_jax.evidence import weights
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import compiling, tables
from stranse_jax.parallel.placement import Placement
from stranse_jax.parallel.tables import AXIS
from stranse_jax.scorers.base import Params, Row
from stranse_jax.training import screen
from stranse_jax.training.batches import Batch
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.objective import KINDS, Objective, Rows, on_side, row_ids, take_rows
from stranse_jax.training.optimizers import OPTIMIZERS, update_rows
from stranse_jax.training.state import State, as_tables

Scratch = dict[str, Array]
Carry = tuple[State, Scratch]
Exchange = Callable[[Callable[[Any, str], Any], Any], Any]
_BY_DEVICE = Batch(None, 0, 0, 0, None, 0, 0)
_MIXED_UPDATE = 32


@dataclasses.dataclass(frozen=True)
class Learner:
    """How batches change parameters.

    Attributes:
        update_size: On a CPU under a sparse loss, and if this is less than a tile, a batch is screened. Its
            active triples then make one update after another, each with this many at most from one tile.
            Without matrices to share, an update takes several such parts.
        widest: An accelerator does not screen such a batch. It makes updates of about this many triples.
    """

    objective: Objective
    optimizer: optax.GradientTransformation
    update_size: int
    widest: int = 4096

    def init(self, params: Params) -> State:
        held = as_tables(params)
        for kind, declared in self.objective.scorer.params.items():
            for name, param in declared.items():
                chex.assert_shape(held[kind][name], (None, *param.shape), custom_message=f"{kind} {name!r}")
        return State(
            held, {kind: self._optimizer(kind).init(self._trained(kind, held[kind])) for kind in held}
        )

    def compile(self, devices: Sequence[jax.Device]) -> "Update":
        """A function that runs stacked batches, and returns the new state and each batch's loss.

        The state that it is given is donated, and must not be used again. Equal learners share the function,
        so runs that differ only in traced settings compile once.
        """
        return Update(self, Placement(tuple(devices)))

    def _steps(self, on_cpu: bool, state: State, batches: Batch, hyper: Hyper) -> tuple[State, Array]:
        step: Callable[..., Any] = functools.partial(self._update, _across)
        if on_cpu and not state.sharded and jax.lax.axis_size(AXIS) > 1:
            step = functools.partial(self._update, _alone, pooled=True)
        if self.objective.loss.sparse and self.update_size < batches.anchor.shape[-1]:
            # An accelerator loses more by the screen's many small updates than it gains.
            step = self._screened_step if on_cpu else self._sliced_step
        scratch = {
            kind: tables.scratch(held) for kind, held in state.params.items() if self._trained(kind, held)
        }
        (state, _), losses = jax.lax.scan(functools.partial(step, hyper), (state, scratch), batches)
        return state, _across(jax.lax.psum, losses)

    def _sliced_step(self, hyper: Hyper, carry: Carry, batch: Batch) -> tuple[Carry, Array]:
        at_once = self.widest // jax.lax.axis_size(AXIS)
        carry, losses = jax.lax.scan(
            lambda carry, some: self._update(_across, hyper, carry, some._replace(side=batch.side)),
            carry,
            screen.in_groups(batch, at_once),
        )
        return carry, losses.sum()

    def _screened_step(self, hyper: Hyper, carry: Carry, batch: Batch) -> tuple[Carry, Array]:
        params = _readable(carry[0])
        losses = screen.losses(self.objective, hyper, params, batch)
        found = _gather((batch.relation, batch.anchor, batch.answers, (losses != 0).astype(jnp.int32)))
        *tiles, active = (jax.lax.collapse(x, 0, 2) for x in found)
        parts = screen.Parts.of(Batch(batch.side, *tiles), active, self.update_size)
        lengths = tables.length(params["entity"]), tables.length(params["relation"])
        at_once = 1 if self.objective.scorer.has_matrices else max(_MIXED_UPDATE // self.update_size, 1)

        def update(number: Array, carry: Carry) -> Carry:
            some = parts.some(number * at_once + jnp.arange(at_once), *lengths)
            return self._update(_alone, hyper, carry, some)[0]

        return jax.lax.fori_loop(0, (parts.starts[-1] + at_once - 1) // at_once, update, carry), losses.sum()

    def _update(
        self, exchange: Exchange, hyper: Hyper, carry: Carry, batch: Batch, pooled: bool = False
    ) -> tuple[Carry, Array]:
        """With `pooled`, every device first gets the ids and gradients of all, in one exchange."""
        state, scratch = carry[0], dict(carry[1])
        readable = _readable(state)
        rows, entities = take_rows(readable, batch), state.length("entity")

        def total(rows: Rows, side: Side) -> Array:
            return self.objective.losses(side, hyper, entities, rows, batch).sum()

        loss, gradients = on_side(batch.side, lambda side: jax.value_and_grad(total)(rows, side))
        params, optimizer = dict(state.params), dict(state.optimizer)
        used = {
            kind: [(ids, self._trained(kind, x)) for ids, x in _used(kind, row_ids(params, batch), gradients)]
            for kind in scratch
        }
        for kind, parts in (_gather(used) if pooled else used).items():
            trained = self._trained(kind, params[kind])
            if isinstance(shard := readable[kind], tables.Shard):
                ids, merged, scratch[kind] = _merge_own(exchange, shard, parts, scratch[kind])
            else:
                ids, merged, scratch[kind] = _merge(exchange, parts, scratch[kind])
            project, rates = functools.partial(self.objective.scorer.project, kind), _rates(hyper, trained)
            trained, optimizer[kind] = update_rows(
                self._optimizer(kind), project, rates, trained, optimizer[kind], ids, merged
            )
            params[kind] = {**params[kind], **trained}
        return (State(params, optimizer, state.sharded), scratch), loss

    def _trained(self, kind: str, arrays: Row) -> dict[str, Array]:
        return {name: x for name, x in arrays.items() if not self.objective.scorer.params[kind][name].frozen}

    def _optimizer(self, kind: str) -> optax.GradientTransformation:
        """The weights of evidence are used at very different rates, so each has its own AdaGrad."""
        if not weights.is_used(self.objective.scorer.params[kind]):
            return self.optimizer
        return optax.partition(
            {"scorer": self.optimizer, "evidence": OPTIMIZERS["adagrad"]},
            lambda arrays: {name: "evidence" if weights.is_used([name]) else "scorer" for name in arrays},
        )


@dataclasses.dataclass(frozen=True)
class Update:
    """A learner on some devices. Calling it is `step` after `feed`, which another thread can do ahead."""

    learner: Learner
    placement: Placement

    def __call__(self, state: State, batches: Batch, hyper: Hyper) -> tuple[State, Array]:
        return self.step(state, self.feed(batches, state.length("entity"), state.length("relation")), hyper)

    def feed(self, batches: Batch, entities: int, relations: int) -> Batch:
        """Deals each batch's tiles to all devices, with empty tiles to fill up, and sends this process's."""
        placement, count = self.placement, len(self.placement.devices)
        own = slice(placement.first, placement.first + len(placement.local))

        def deal(padding: int, tree: Any) -> Any:
            def one(x: np.ndarray) -> np.ndarray:
                if missing := -x.shape[1] % count:
                    x = np.hstack([x, np.full((len(x), missing, *x.shape[2:]), padding, x.dtype)])
                return x.reshape(len(x), count, x.shape[1] // count, *x.shape[2:]).swapaxes(0, 1)[own]

            return jax.device_put(jax.tree.map(one, tree), placement.sharding(True))

        side, pool = jax.device_put((batches.side, batches.pool), placement.sharding(False))
        relation, others = deal(relations, (batches.relation, batches.others))
        anchor, answers = deal(entities, (batches.anchor, batches.answers))
        return Batch(side, relation, anchor, answers, pool, others, deal(0, batches.extras))

    def step(self, state: State, fed: Batch, hyper: Hyper) -> tuple[State, Array]:
        everywhere = self.placement.sharding(False)
        state = state if state.sharded else jax.device_put(state, everywhere)
        arrays, losses = self.program(state)(state, fed, jax.device_put(hyper, everywhere))
        return jax.tree.unflatten(jax.tree.structure(state), arrays), losses

    def program(self, state: State) -> Any:
        """The compiled function that `step` calls for such a state. It returns the new state's arrays."""
        marks, structure = jax.tree.flatten(state.by_entity())
        return _compiled(self, structure, tuple(mark and state.sharded > 0 for mark in marks))


@functools.lru_cache(maxsize=32)
def _compiled(update: Update, structure: Any, by_device: tuple[bool, ...]) -> Any:
    placement, axes = update.placement, tuple(0 if mark else None for mark in by_device)

    def steps(state: State, batches: Batch, hyper: Hyper) -> tuple[tuple[Array, ...], Array]:
        state, losses = update.learner._steps(placement.on_cpu, state, batches, hyper)
        return tuple(jax.tree.leaves(state)), losses  # Across processes, `out_axes` must be hashable.

    mapped = functools.partial(
        jax.pmap,
        steps,
        AXIS,
        in_axes=(jax.tree.unflatten(structure, axes), _BY_DEVICE, None),
        out_axes=(axes, None),
        devices=placement.devices,
    )
    if placement.processes > 1:  # Within `jit`, which is there for its options, it would span one process.
        return mapped(donate_argnums=0)
    shardings = tuple(map(placement.sharding, by_device)), placement.sharding(False)
    objective = update.learner.objective
    by_rows = placement.on_cpu and objective.loss.sparse and not objective.corruption.is_shared
    options = compiling.for_rows() if by_rows else None
    # Through `partial`, so that `jit` does not take over the `lower` of `pmap`, which knows of no donation.
    return compiling.jit(functools.partial(mapped()), options, donate_argnums=0, out_shardings=shardings)


def _readable(state: State) -> Any:
    """The tables as `tables.take` reads them."""
    if not state.sharded:
        return state.params
    return {**state.params, "entity": tables.Shard(state.params["entity"], state.sharded)}


def _rates(hyper: Hyper, arrays: Row) -> dict[str, Any]:
    def rate(name: str) -> Any:
        if weights.is_used([name]):
            return hyper.evidence_rate
        return hyper.matrix_rate if arrays[name].ndim > 2 else None

    return {name: hyper.rate if rate(name) is None else rate(name) for name in arrays}


def _used(kind: str, ids: Rows, gradients: Rows) -> list[tuple[Array, Row]]:
    """Each array of ids into one kind of table, with the gradients of those rows."""
    used: list[tuple[Array, Row]] = []
    for own, some, theirs in zip(KINDS, ids, gradients, strict=True):
        if own == kind:
            jax.tree.map(lambda *pair: used.append(pair), some, theirs)
    return used


def _merge(
    exchange: Exchange, parts: Sequence[tuple[Array, Row]], scratch: Array
) -> tuple[Array, Row, Array]:
    """The ids of all devices, with repeats turned into padding, and for each the sum of its gradients."""
    own, padding = jnp.concatenate([ids.ravel() for ids, _ in parts]), len(scratch) - 1
    ids = exchange(jax.lax.all_gather, own).ravel()
    shapes = {name: (len(ids), *x.shape[parts[0][0].ndim :]) for name, x in parts[0][1].items()}
    if len(ids) == 1:
        return ids, {name: x.reshape(shapes[name]) for name, x in parts[0][1].items()}, scratch
    firsts, scratch = tables.first_places(ids, scratch)
    merged = {name: jnp.zeros(shape) for name, shape in shapes.items()}
    for part_ids, gradients in parts:
        merged = tables.add(merged, tables.take(scratch, part_ids), dict(gradients))
    return jnp.where(firsts == jnp.arange(len(ids)), ids, padding), exchange(jax.lax.psum, merged), scratch


def _merge_own(
    exchange: Exchange, shard: tables.Shard, parts: Sequence[tuple[Array, Row]], scratch: Array
) -> tuple[Array, Row, Array]:
    """The same for a shard's own rows, by their places in it. A row has one owner, so nothing can drift."""
    flat = [jax.tree.map(lambda x, n=part[0].ndim: x.reshape(-1, *x.shape[n:]), part) for part in parts]
    own = jax.tree.map(lambda *pieces: jnp.concatenate(pieces), *flat)
    ids, gradients = exchange(functools.partial(jax.lax.all_gather, tiled=True), own)
    places, padding = shard.places(ids), len(scratch) - 1
    firsts, scratch = tables.first_places(places, scratch)
    firsts = jnp.where(places == padding, len(ids), firsts)
    merged = tables.add(jax.tree.map(jnp.zeros_like, gradients), firsts, gradients)
    return jnp.where(firsts == jnp.arange(len(ids)), places, padding), merged, scratch


def _across(collective: Callable[[Any, str], Any], value: Any) -> Any:
    """A collective over the devices. XLA would copy the value even for one."""
    return collective(value, AXIS) if jax.lax.axis_size(AXIS) > 1 else value


def _alone(collective: Callable[[Any, str], Any], value: Any) -> Any:
    """In place of `_across`, where every device has the whole batch."""
    return value


def _gather(tree: Any) -> Any:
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
