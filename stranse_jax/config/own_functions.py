"""Trying a user's loss, penalty, constraint and optimiser on shapes, before a run writes anything."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from stranse_jax.config.recipes import functions
from stranse_jax.config.settings import SETTINGS
from stranse_jax.errors import UserError
from stranse_jax.scorers.contract import in_one_line
from stranse_jax.training.stage import Stage
from stranse_jax.training.step import check_row_wise


def check(config: ConfigDict, stage: Stage) -> None:
    """Raises a `UserError` that names the setting whose function fails, or gives the wrong shape."""
    given, declared = functions(config), stage.scorer.params
    entity, *others = ({name: _array(*x.shape) for name, x in each.items()} for each in declared.values())
    relation = {name: row for each in others for name, row in each.items()}
    if "loss" in given:
        apply = stage.learner.objective.loss.apply
        _try("loss", apply, (), _array(), _array(3), _array(3, dtype=bool), stage.hyper)
    if "penalty" in given:
        _try("penalty", config.penalty, (), entity, relation, entity, stage.hyper)
    for name, param in (x for each in declared.values() for x in each.items() if "constraint" in given):
        if param.group.embedding and not param.frozen:
            _try("constraint", functools.partial(config.constraint, name), param.shape, _array(*param.shape))
    if "optimizer" in given:
        _try("optimizer", functools.partial(_one_update, config.optimizer), (2, 3), _array(), _array(2, 3))
        check_row_wise(config.optimizer)


def _one_update(optimizer: Any, rate: jax.Array, table: jax.Array) -> jax.Array:
    descent, tables = optimizer(rate), {"x": table}
    return descent.update(tables, descent.init(tables), tables)[0]["x"]


def _array(*shape: int, dtype: Any = jnp.float32) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype)


def _try(name: str, function: Callable[..., Any], shape: tuple[int, ...], *arguments: Any) -> None:
    title = f"config.{name}({SETTINGS[name].function})"
    try:
        found = jax.eval_shape(lambda *given: jnp.asarray(function(*given)), *arguments).shape
    except Exception as error:
        raise UserError(f"{title} fails: {in_one_line(error)}") from error
    if found != shape:
        wanted = f"an array of shape {shape}" if shape else "one number"
        raise UserError(f"{title} must give {wanted}, not an array of shape {found}")
