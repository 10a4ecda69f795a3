"""Finding a config by name or path, and changing its settings. Quick to import: no JAX."""

import copy
import difflib
import importlib
import os
import pkgutil
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from stranse_jax import configs
from stranse_jax.configs import default
from stranse_jax.errors import UserError

Recipe: TypeAlias = str | os.PathLike[str] | ConfigDict


def recipes() -> dict[str, str]:
    """The name of each built-in recipe, and what it is for."""
    names = sorted(module.name for module in pkgutil.iter_modules(configs.__path__))
    return {name: importlib.import_module(f"{configs.__name__}.{name}").__doc__ or "" for name in names}


def get_config(recipe: Recipe = "default", settings: Mapping[str, Any] | None = None) -> ConfigDict:
    """A recipe's name, a Python file with `get_config()`, or a config; over the default, under `settings`.

    >>> config = get_config("stranse_wn18", {"margin": 3, "warm_start.epochs": 10})
    >>> config.dim, config.margin, config.warm_start.epochs
    (50, 3.0, 10)
    """
    config = default.get_config()
    for name, value in {**flatten(_load(recipe)), **flatten(settings or {})}.items():
        _assign(config, name, value)
    return config.lock()


def flatten(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    """Each setting under its dotted name."""
    flat = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict)
        flat.update(flatten(value, f"{prefix}{name}.") if nested else {f"{prefix}{name}": value})
    return flat


def _load(recipe: Recipe) -> ConfigDict:
    if isinstance(recipe, ConfigDict):
        return copy.deepcopy(recipe)
    if recipe in recipes():
        return importlib.import_module(f"{configs.__name__}.{recipe}").get_config()
    if Path(recipe).suffix != ".py":
        raise UserError(f"unknown recipe {str(recipe)!r}; give a .py file or one of {', '.join(recipes())}")
    try:
        config = runpy.run_path(os.fspath(recipe))["get_config"]()
    except Exception as error:
        raise UserError(
            f"{recipe}: cannot call its get_config() ({type(error).__name__}: {error})"
        ) from error
    if not isinstance(config, Mapping | ConfigDict):
        raise UserError(f"{recipe}: its get_config() must return a ConfigDict")
    return config


def _assign(config: ConfigDict, name: str, value: Any) -> None:
    current = flatten(config)
    if name not in current:
        near = difflib.get_close_matches(name, current, 1)
        raise UserError(
            f"unknown setting config.{name}" + (f"; did you mean config.{near[0]}?" if near else "")
        )
    kind = type(current[name])
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    if type(value) is not kind and (type(value), kind) != (int, float):
        raise UserError(f"config.{name} must be of type {kind.__name__}, not {value!r}")
    config.update_from_flattened_dict({name: kind(value)})
