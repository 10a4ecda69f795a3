"""One step of constrained SGD (Nguyen et al., NAACL 2016, section 2), for any scorer, loss and optimiser.

A step reads only the rows that its batch names, and writes only those. `exchange.py` has how devices share
them, `screening.py` has the wrappers that make a margin loss fast, and `learner.py` puts it under `pmap`.
"""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array

from stranse_jax.errors import UserError
from stranse_jax.parallel import tables
from stranse_jax.scorers.base import Group, Params, Row, Scorer
from stranse_jax.training.batches import Batch
from stranse_jax.training.exchange import Exchange, Gradients
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.objective import Objective, on_side
from stranse_jax.training.optimizers import OPTIMIZERS, Optimizer
from stranse_jax.training.state import State

Step = Callable[[Hyper, State, Batch], tuple[State, Array]]
"""`sgd_step` with its first three arguments given, or a wrapper around that."""


def sgd_step(
    objective: Objective, optimizer: Optimizer, exchange: Exchange, hyper: Hyper, state: State, batch: Batch
) -> tuple[State, Array]:
    """Takes the batch's rows, differentiates, merges repeated ids, steps and projects.

    Returns the new state, and the summed loss of this device's triples before the step.
    """
    ids, entities = objective.row_ids(batch), state.length("entity")
    rows = exchange.read(state, ids)
    total = functools.partial(objective.total, hyper=hyper, entities=entities, batch=batch)
    loss, gradients = on_side(batch.side, lambda side: jax.value_and_grad(total)(rows, side))
    state, merged = exchange.merge(state, ids, objective.of_trained(gradients))
    return apply_projected(objective.scorer, optimizer, hyper, state, merged), loss


def apply_projected(
    scorer: Scorer, optimizer: Optimizer, hyper: Hyper, state: State, merged: dict[str, Gradients]
) -> State:
    """`x ← project(x − rate · direction)` for the given rows. Other rows and their state stay."""
    params, slots = dict(state.params), dict(state.optimizer)
    for kind, (ids, gradients) in merged.items():
        project = functools.partial(scorer.project, kind)
        project = project if kind == "shared" else jax.vmap(project)
        for group, names in _groups(scorer, kind).items():
            arrays, own = {name: params[kind][name] for name in names}, slots[kind][group.name]
            rows, row_slots = _take((arrays, own), ids)
            descent = _optimizer(optimizer, group)(hyper.rate_of(kind, group))
            updates, row_slots = descent.update({name: gradients[name] for name in names}, row_slots, rows)
            arrays, own = _put((arrays, own), ids, (project(optax.apply_updates(rows, updates)), row_slots))
            params[kind], slots[kind] = {**params[kind], **arrays}, {**slots[kind], group.name: own}
    return State(params, slots, state.sharded, state.scratch)


def init_state(scorer: Scorer, optimizer: Optimizer, params: Params) -> State:
    """The parameters, with a fresh state of the optimiser for all that are not frozen."""
    slots: dict[str, dict[str, optax.OptState]] = {}
    for kind, declared in scorer.params.items():
        for name, param in declared.items():
            shape = param.shape if kind == "shared" else (None, *param.shape)
            chex.assert_shape(params[kind][name], shape, custom_message=f"{kind} {name!r}")
        slots[kind] = {
            group.name: _optimizer(optimizer, group)(1.0).init({name: params[kind][name] for name in names})
            for group, names in _groups(scorer, kind).items()
        }
    return State(params, slots)


def check_row_wise(optimizer: Optimizer) -> None:
    """Refuses an optimiser whose state does not go by row, since a step takes only some rows of it."""
    for shape in (131, 129), (131, 129, 129):
        table = {"x": jax.ShapeDtypeStruct(shape, jnp.float32)}
        for slot in jax.tree.leaves(jax.eval_shape(lambda table: optimizer(1.0).init(table), table)):
            if slot.ndim and slot.shape[0] != shape[0]:
                raise UserError(
                    "config.optimizer keeps state across the rows of a table, and a step updates only "
                    "those that it reads; take one whose state has the parameters' shape, such as optax.adam"
                )


def _groups(scorer: Scorer, kind: str) -> dict[Group, list[str]]:
    """The names of the parameters that training moves."""
    groups: dict[Group, list[str]] = {}
    for name, param in scorer.params[kind].items():
        if not param.frozen:
            groups.setdefault(param.group, []).append(name)
    return groups


def _optimizer(optimizer: Optimizer, group: Group) -> Optimizer:
    return OPTIMIZERS[group.optimizer] if group.optimizer else optimizer


def _take(tree: Any, ids: Array | None) -> Any:
    """Without ids, everything. A scalar, such as Adam's count, belongs to all rows."""
    return tree if ids is None else jax.tree.map(lambda x: tables.take(x, ids) if x.ndim else x, tree)


def _put(tree: Any, ids: Array | None, rows: Row | Any) -> Any:
    if ids is None:
        return rows
    return jax.tree.map(lambda x, new: tables.put(x, ids, new) if x.ndim else new, tree, rows)
