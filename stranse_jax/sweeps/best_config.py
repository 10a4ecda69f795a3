"""The winner of a sweep as a config file, which `stranse train --config` takes from any folder."""

import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stranse_jax.config.recipes import Recipe, flatten, functions
from stranse_jax.progress import log
from stranse_jax.run_files import BEST_CONFIG


def sources(config: ConfigDict, recipe: Recipe, keywords: Collection[str] = ()) -> dict[str, str]:
    """For each setting that holds a function of the user's, a Python expression that finds it again.

    Args:
        recipe: What the config was made from.
        keywords: The settings that the call has given in place of the recipe's.
    """
    is_file = isinstance(recipe, str | os.PathLike) and str(recipe).endswith(".py")
    return {
        name: _of_config(name, str(recipe)) if is_file and name not in keywords else _found(name, function)
        for name, function in functions(config).items()
    }


def text(settings: Mapping[str, Any], sources: Mapping[str, str]) -> bytes:
    """A config file with these settings, and with the functions that `sources` has found."""
    lines = ['"""The winner of a sweep. On the same data, `stranse train` trains it again."""', ""]
    lines += [
        f"import {x}\n" for x in ("importlib", "runpy") if any(y.startswith(x) for y in sources.values())
    ]
    values = [f"    {name!r}: {x!r}," for name, x in flatten(settings).items() if name not in sources]
    keywords = "".join(f", {name}={source}" for name, source in sources.items())
    lines += [
        "SETTINGS = {",
        *values,
        "}",
        "",
        "",
        "def get_config():",
        f"    return dict(SETTINGS{keywords})",
        "",
    ]
    return "\n".join(lines).encode()


def _of_config(setting: str, file: str | Path) -> str:
    return f"importlib.import_module('stranse_jax').get_config({str(Path(file).resolve())!r}).{setting}"


def _found(setting: str, value: Any) -> str:
    """By its name at the top of a module or a file, or else through the config file that defines it."""
    function = getattr(value, "apply", value)  # A loss may be a record around its function.
    home = getattr(function, "__globals__", {})
    file = Path(function.__code__.co_filename if hasattr(function, "__code__") else "")
    if name := next((name for name, each in home.items() if each is value), None):
        if package := (home.get("__package__") or "").partition(".")[0]:
            is_public = getattr(sys.modules.get(package), name, None) is value
            return f"importlib.import_module({package if is_public else home['__spec__'].name!r}).{name}"
        if file.is_file():
            return f"runpy.run_path({str(file.resolve())!r})[{name!r}]"
    if file.is_file() and function.__qualname__.startswith("get_config."):
        return _of_config(setting, file)
    log.warning("config.%s is at the top of no file, so fill it in where %s says", setting, BEST_CONFIG)
    return f"DEFINE_THE_{setting.upper()}_HERE"
