"""The step under `pmap`: compiled for some devices, and run over many batches in one dispatch."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from stranse_jax.parallel import compiling
from stranse_jax.parallel.placement import Placement
from stranse_jax.parallel.tables import AXIS
from stranse_jax.scorers.base import Params
from stranse_jax.training import screening
from stranse_jax.training.batches import TILE_AXES, Batch, shard_batches
from stranse_jax.training.exchange import Local, Sharded, choose_exchange
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import Optimizer
from stranse_jax.training.state import State
from stranse_jax.training.step import Step, init_state, sgd_step


@dataclasses.dataclass(frozen=True)
class Learner:
    """How batches change parameters. Equal learners share their compiled code.

    Attributes:
        update_size: Above 0, batches are screened on a CPU, and an update takes this many triples of a tile.
        max_triples_per_update: What an accelerator slices such a batch into, over all devices.
        bfloat16: Products round their factors to bfloat16, and add up in float32.
    """

    objective: Objective
    optimizer: Optimizer
    update_size: int = 0
    max_triples_per_update: int = 0
    bfloat16: bool = False

    def init(self, params: Params) -> State:
        return init_state(self.objective.scorer, self.optimizer, params)

    def step(self, placement: Placement, sharded: bool) -> Step:
        """The step as each of these devices takes it."""
        exchange = choose_exchange(len(placement.devices), placement.on_cpu, sharded)
        plain = functools.partial(sgd_step, self.objective, self.optimizer)
        if not self.update_size:
            return functools.partial(plain, exchange)
        if placement.on_cpu:
            same_batch = Sharded(same_batch=True) if sharded else Local()
            return screening.screened(
                functools.partial(plain, same_batch), self.objective, exchange, self.update_size
            )
        most = self.max_triples_per_update // len(placement.devices)
        return screening.sliced(functools.partial(plain, exchange), most)

    def compile(self, devices: Sequence[jax.Device]) -> "Update":
        return Update(self, Placement(tuple(devices)))


@dataclasses.dataclass(frozen=True)
class Update:
    """A learner on some devices. A call runs stacked batches, and gives the new state and their losses.

    The state that it is given is donated, and must not be used again. A call is `dispatch` after `feed`,
    which another thread can do ahead.
    """

    learner: Learner
    placement: Placement

    def __call__(self, state: State, batches: Batch, hyper: Hyper) -> tuple[State, Array]:
        fed = self.feed(batches, state.length("entity"), state.length("relation"))
        return self.dispatch(state, fed, hyper)

    def feed(self, batches: Batch, entities: int, relations: int) -> Batch:
        """Shares each batch's tiles out among all devices, and sends this process's to its own."""
        placement = self.placement
        local = slice(placement.first, placement.first + len(placement.local))

        def send(axis: int | None, field: Any) -> Any:
            own = field if axis is None else jax.tree.map(lambda x: x[local], field)
            return jax.device_put(own, placement.sharding(axis is not None))

        return Batch._make(
            map(send, TILE_AXES, shard_batches(batches, len(placement.devices), entities, relations))
        )

    def dispatch(self, state: State, fed: Batch, hyper: Hyper) -> tuple[State, Array]:
        everywhere = self.placement.sharding(False)
        state = state if state.sharded else jax.device_put(state, everywhere)
        arrays, losses = self.program(state)(state, fed, jax.device_put(hyper, everywhere))
        return jax.tree.unflatten(jax.tree.structure(state), arrays), losses

    def program(self, state: State) -> Any:
        """The compiled function that `dispatch` calls for such a state. It returns the new state's arrays."""
        marks, structure = jax.tree.flatten(state.by_entity())
        return _compiled(self, structure, tuple(mark and state.sharded > 0 for mark in marks))


@functools.lru_cache(maxsize=32)
def _compiled(update: Update, structure: Any, by_device: tuple[bool, ...]) -> Any:
    placement, axes = update.placement, tuple(0 if mark else None for mark in by_device)

    def steps(state: State, batches: Batch, hyper: Hyper) -> tuple[tuple[Array, ...], Array]:
        step = update.learner.step(placement, state.sharded > 0)
        step = compiling.bfloat16_products(step) if update.learner.bfloat16 else step
        state, losses = jax.lax.scan(functools.partial(step, hyper), state.with_scratch(), batches)
        arrays = tuple(jax.tree.leaves((state.params, state.optimizer)))  # `out_axes` must be hashable.
        return arrays, jax.lax.psum(losses, AXIS) if len(placement.devices) > 1 else losses

    mapped = functools.partial(
        jax.pmap,
        steps,
        AXIS,
        in_axes=(jax.tree.unflatten(structure, axes), TILE_AXES, None),
        out_axes=(axes, None),
        devices=placement.devices,
    )
    if placement.processes > 1:  # Within `jit`, which is there for its options, it would span one process.
        return mapped(donate_argnums=0)
    shardings = tuple(map(placement.sharding, by_device)), placement.sharding(False)
    objective = update.learner.objective
    by_rows = placement.on_cpu and objective.loss.sparse and not objective.corruption.is_pooled
    options = compiling.FOR_ROWS if by_rows else None
    # Through `partial`, so that `jit` does not take over the `lower` of `pmap`, which knows of no donation.
    whole = functools.partial(mapped())
    return compiling.jit(whole, options, donate_argnums=0, out_shardings=shardings).jitted
