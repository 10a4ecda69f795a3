"""The update: take rows, differentiate, merge repeated ids, step, project and put back, under `pmap`.

Every device holds all tables and differentiates its share of a batch's tiles. Devices exchange ids and the
gradients of those rows. Each then applies the same sums to distinct rows, so replicas cannot drift, even
where adding to a repeated index is not deterministic.

CPU devices under a sparse loss share the screening instead, which is most of the work. They exchange ids,
and each makes the same few updates by itself; on a CPU those are deterministic.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import chex
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from stranse_jax import compiling, tables
from stranse_jax.graph.answers import Side
from stranse_jax.scorers.base import Params, Row, Scorer
from stranse_jax.training import screen
from stranse_jax.training.batches import Batch
from stranse_jax.training.losses import Loss
from stranse_jax.training.objective import Hyper, Rows, batch_losses, on_side, take_rows
from stranse_jax.training.optimizers import update_rows

AXIS = "devices"
Scratch = dict[str, Array]
Carry = tuple["State", Scratch]
Exchange = Callable[[Callable[[Any, str], Any], Any], Any]


@flax.struct.dataclass
class State:
    """The tables, and the optimiser's state for each kind of them."""

    params: Params
    optimizer: dict[str, optax.OptState]


@dataclasses.dataclass(frozen=True)
class Learner:
    """How batches change parameters.

    Attributes:
        update_size: On a CPU under a sparse loss, and if this is less than a tile, a batch is screened. Its
            active triples then make one update after another, each with this many at most, from one tile.
    """

    scorer: Scorer
    loss: Loss
    optimizer: optax.GradientTransformation
    update_size: int

    def init(self, params: Params) -> State:
        for kind, declared in self.scorer.params.items():
            for name, param in declared.items():
                chex.assert_shape(params[kind][name], (None, *param.shape), custom_message=f"{kind} {name!r}")
        return State(params, {kind: self.optimizer.init(table) for kind, table in params.items()})

    def compile(self, devices: Sequence[jax.Device]) -> Callable[[State, Batch, Hyper], tuple[State, Array]]:
        """A function that runs stacked batches, and returns the new state and each batch's loss.

        The state that it is given is donated, and must not be used again.
        """
        in_axes = (None, Batch(None, 0, 0, 0), None)
        steps = functools.partial(self._steps, devices[0].platform == "cpu")
        mapped = jax.pmap(steps, AXIS, in_axes=in_axes, out_axes=None, devices=devices)
        mesh = jax.sharding.Mesh(np.array(devices), (AXIS,))
        everywhere = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())

        def run(state: State, batches: Batch, hyper: Hyper) -> tuple[State, Array]:
            return mapped(state, _share(batches, state.params, len(devices)), hyper)

        compiled = compiling.jit(run, donate_argnums=0, out_shardings=everywhere)
        return lambda *args: compiled(*jax.device_put(args, everywhere))

    def _steps(self, on_cpu: bool, state: State, batches: Batch, hyper: Hyper) -> tuple[State, Array]:
        # An accelerator loses more by the screen's many small updates than it gains.
        screened = on_cpu and self.loss.sparse and self.update_size < batches.anchor.shape[-1]
        step = self._screened_step if screened else functools.partial(self._update, _across)
        scratch = {kind: tables.scratch(table) for kind, table in state.params.items()}
        (state, _), losses = jax.lax.scan(functools.partial(step, hyper), (state, scratch), batches)
        return state, _across(jax.lax.psum, losses)

    def _screened_step(self, hyper: Hyper, carry: Carry, batch: Batch) -> tuple[Carry, Array]:
        params = carry[0].params
        losses = screen.losses(self.scorer, self.loss, hyper, params, batch)
        *tiles, active = _gather((*batch[1:], losses != 0))
        parts = screen.Parts.of(Batch(batch.side, *tiles), active, self.update_size)

        def update(number: Array, carry: Carry) -> Carry:
            return self._update(_alone, hyper, carry, parts.part(number, tables.length(params["entity"])))[0]

        return jax.lax.fori_loop(0, parts.starts[-1], update, carry), losses.sum()

    def _update(self, exchange: Exchange, hyper: Hyper, carry: Carry, batch: Batch) -> tuple[Carry, Array]:
        state, scratch = carry[0], dict(carry[1])
        rows, real = take_rows(state.params, batch), batch.answers < tables.length(state.params["entity"])

        def total(rows: Rows, side: Side) -> Array:
            return batch_losses(self.scorer, self.loss, side, hyper, rows, real).sum()

        loss, gradients = on_side(batch.side, lambda side: jax.value_and_grad(total)(rows, side))
        used = {
            "entity": ((batch.anchor, gradients.anchor), (batch.answers, gradients.answers)),
            "relation": ((batch.relation, gradients.relation),),
        }
        params, optimizer = {}, {}
        for kind, parts in used.items():
            ids, merged, scratch[kind] = _merge(exchange, parts, scratch[kind])
            project = functools.partial(self.scorer.project, kind)
            params[kind], optimizer[kind] = update_rows(
                self.optimizer, project, hyper.rate, state.params[kind], state.optimizer[kind], ids, merged
            )
        return (State(params, optimizer), scratch), loss


def _merge(
    exchange: Exchange, parts: Sequence[tuple[Array, Row]], scratch: Array
) -> tuple[Array, Row, Array]:
    """The ids of all devices, with repeats turned into padding, and for each the sum of its gradients."""
    own, padding = jnp.concatenate([ids.ravel() for ids, _ in parts]), len(scratch) - 1
    ids = exchange(jax.lax.all_gather, own).ravel()
    firsts, scratch = tables.first_places(ids, scratch)
    merged = {name: jnp.zeros((len(ids), *x.shape[parts[0][0].ndim :])) for name, x in parts[0][1].items()}
    for part_ids, gradients in parts:
        places = tables.take(scratch, part_ids)
        merged = {name: merged[name].at[places].add(x) for name, x in gradients.items()}
    return jnp.where(firsts == jnp.arange(len(ids)), ids, padding), exchange(jax.lax.psum, merged), scratch


def _across(collective: Callable[[Any, str], Any], value: Any) -> Any:
    """A collective over the devices. XLA would copy the value even for one."""
    return collective(value, AXIS) if jax.lax.axis_size(AXIS) > 1 else value


def _alone(collective: Callable[[Any, str], Any], value: Any) -> Any:
    """In place of `_across`, where every device has the whole batch."""
    return value


def _gather(arrays: Sequence[Array]) -> list[Array]:
    """Arrays of integers by tile, from all devices. They travel as one, since each exchange is a wait."""
    flat = [x.reshape(len(x), -1).astype(jnp.int32) for x in arrays]
    packed = _across(jax.lax.all_gather, jnp.hstack(flat))
    pieces = jnp.split(packed, np.cumsum([x.shape[1] for x in flat[:-1]]), axis=-1)
    return [piece.reshape(-1, *x.shape[1:]) for piece, x in zip(pieces, arrays, strict=True)]


def _share(batches: Batch, params: Params, devices: int) -> Batch:
    """Deals each batch's tiles to the devices, along a new first axis, with empty tiles to fill up."""

    def deal(ids: Array, padding: int) -> Array:
        widths = [(0, -size % devices if axis == 1 else 0) for axis, size in enumerate(ids.shape)]
        padded = jnp.pad(ids, widths, constant_values=padding)
        return padded.reshape(len(ids), devices, -1, *ids.shape[2:]).swapaxes(0, 1)

    no_entity, no_relation = tables.length(params["entity"]), tables.length(params["relation"])
    return Batch(
        batches.side,
        deal(batches.relation, no_relation),
        deal(batches.anchor, no_entity),
        deal(batches.answers, no_entity),
    )
