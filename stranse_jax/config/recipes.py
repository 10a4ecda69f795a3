"""Finding a config by name or path, and changing its settings. Quick to import: no JAX."""

import difflib
import importlib
import os
import pkgutil
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stranse_jax import configs
from stranse_jax.config.settings import FREE_GROUPS, SETTINGS
from stranse_jax.configs import default
from stranse_jax.errors import UserError
from stranse_jax.io.options import in_one_line

type Recipe = str | os.PathLike[str] | ConfigDict | Mapping[str, Any]
FREE = tuple(f"{group}." for group in FREE_GROUPS)
"""Settings whose names start so are the user's own, and are not in the table."""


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
    config = default.get_config()
    for name, value in {**flatten(load(recipe)), **flatten(settings or {})}.items():
        _assign(config, name, value)
    config.lock()
    for group in FREE_GROUPS:
        config[group].unlock()
    return config


def flatten(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    """Each setting under its dotted name."""
    flat = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict)
        flat.update(flatten(value, f"{prefix}{name}.") if nested else {f"{prefix}{name}": value})
    return flat


def functions(config: ConfigDict) -> dict[str, Any]:
    """The settings that hold a function of the user's own."""
    return {name: config[name] for name, x in SETTINGS.items() if x.function and _is_function(config[name])}


def as_json(config: ConfigDict) -> dict[str, Any]:
    """The settings without code. A function stands as `name()`, and a scorer as the name of the model."""
    named = {name: f"{function.__name__}()" for name, function in functions(config).items()}
    return {name: value for name, value in (config.to_dict() | named).items() if name != "scorer"}


def saved_config(saved: Mapping[str, Any]) -> ConfigDict:
    """A run's config from its JSON. A setting that is newer than the run has the value that does nothing."""
    before = {name: x.before for name, x in SETTINGS.items() if x.before is not None}
    return get_config(settings=before | flatten(saved))


def load(recipe: Recipe) -> ConfigDict | Mapping[str, Any]:
    """What a recipe itself says, before it is laid over the default."""
    if isinstance(recipe, ConfigDict | Mapping):
        return recipe
    name, colon, argument = os.fspath(recipe).partition(":")
    name = name.replace("fb15k-237", "fb15k237").replace("fb15k_237", "fb15k237")  # as the data set is spelt
    if name in recipes():
        make = importlib.import_module(f"{configs.__name__}.{name}").get_config
        if bool(colon) != bool(make.__code__.co_argcount):
            wanted = "" if colon else f":{make.__code__.co_varnames[0].upper()}"
            raise UserError(f"this recipe is written {name}{wanted}")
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


def _is_function(value: Any) -> bool:
    return hasattr(value, "__name__") and (callable(value) or hasattr(value, "apply"))


def _assign(config: ConfigDict, name: str, value: Any) -> None:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    value = in_one_line(value) if name == "undirected" and isinstance(value, list | tuple) else value
    if name.startswith(FREE):
        group, _, own = name.partition(".")
        config[group][own] = value
        return
    if name not in SETTINGS:
        near = difflib.get_close_matches(name, SETTINGS, 1)
        raise UserError(
            f"unknown setting config.{name}" + (f"; did you mean config.{near[0]}?" if near else "")
        )
    setting, kind = SETTINGS[name], SETTINGS[name].kind
    if value is None and config[name] is None:
        return
    if setting.function:
        if not (_is_function(value) or (isinstance(value, str) and name != "scorer")):
            wanted = "text or " * (kind is str) + f"a function with a name, which takes ({setting.function})"
            raise UserError(f"config.{name} must be {wanted}, not {value!r}")
    elif type(value) is kind or (type(value), kind) == (int, float):
        value = kind(value)
    else:
        raise UserError(f"config.{name} must be of type {kind.__name__}, not {value!r}")
    config.update_from_flattened_dict({name: value})
