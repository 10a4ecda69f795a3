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

Recipe: TypeAlias = str | os.PathLike[str] | ConfigDict | Mapping[str, Any]
OPTIONS = "options."
"""Settings that start so are the model's own, and have no default here."""


def recipes() -> dict[str, str]:
    """The name of each built-in recipe, and what it is for."""
    names = sorted(module.name for module in pkgutil.iter_modules(configs.__path__))
    return {name: importlib.import_module(f"{configs.__name__}.{name}").__doc__ or "" for name in names}


def get_config(recipe: Recipe = "default", settings: Mapping[str, Any] | None = None) -> ConfigDict:
    """A recipe's name, a Python file with `get_config()`, or a config; over the default, under `settings`.

    A setting that is None is open: a run chooses it for its graph.

    >>> config = get_config("stranse_wn18", {"margin": 3, "warm_start.epochs": 10})
    >>> config.dim, config.margin, config.warm_start.epochs
    (50, 3.0, 10)
    """
    config, types = default.get_config(), kinds()
    for name, value in {**flatten(_load(recipe)), **flatten(settings or {})}.items():
        _assign(config, types, name, value)
    config.lock().options.unlock()
    return config


def flatten(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    """Each setting under its dotted name."""
    flat = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict)
        flat.update(flatten(value, f"{prefix}{name}.") if nested else {f"{prefix}{name}": value})
    return flat


def kinds() -> dict[str, type]:
    """The type of each setting."""
    config = default.get_config()
    parts = {name: name.rpartition(".") for name in flatten(config)}
    return {
        name: (config[group] if group else config).get_type(own) for name, (group, _, own) in parts.items()
    }


def as_json(config: ConfigDict) -> dict[str, Any]:
    """All settings but a scorer's function, which is code."""
    return {name: value for name, value in config.to_dict().items() if name != "scorer"}


def _load(recipe: Recipe) -> ConfigDict | Mapping[str, Any]:
    if isinstance(recipe, ConfigDict | Mapping):
        return copy.deepcopy(recipe)
    name, colon, argument = os.fspath(recipe).partition(":")
    name = name.replace("fb15k-237", "fb15k237").replace("fb15k_237", "fb15k237")  # as the data set is spelt
    if name in recipes():
        make = importlib.import_module(f"{configs.__name__}.{name}").get_config
        if bool(colon) != bool(make.__code__.co_argcount):
            raise UserError(f"this recipe is written {name}{'' if colon else ':MODEL'}")
        return make(argument) if colon else make()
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


def _assign(config: ConfigDict, types: Mapping[str, type], name: str, value: Any) -> None:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    if name.startswith(OPTIONS):
        config.options[name.removeprefix(OPTIONS)] = value
        return
    if name not in types:
        near = difflib.get_close_matches(name, types, 1)
        raise UserError(
            f"unknown setting config.{name}" + (f"; did you mean config.{near[0]}?" if near else "")
        )
    kind = types[name]
    if value is None and config[name] is None:
        return
    if name == "scorer":
        if not (callable(value) and hasattr(value, "__name__")):
            raise UserError("config.scorer must be a function that takes dim and returns a Scorer")
    elif type(value) is not kind and (type(value), kind) != (int, float):
        raise UserError(f"config.{name} must be of type {kind.__name__}, not {value!r}")
    config.update_from_flattened_dict({name: value if name == "scorer" else kind(value)})
