"""The winner of a sweep as a config file, which `stranse train --config` takes from any folder."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from stranse_jax.config.recipes import Recipe, flatten
from stranse_jax.progress import log
from stranse_jax.run_files import BEST_CONFIG


def scorer_source(scorer: Callable[..., Any] | None, recipe: Recipe | None) -> str | None:
    """A Python expression that finds a user's scorer again, from any folder.

    Args:
        recipe: What set the scorer, if known.
    """
    if scorer is None:
        return None
    file = Path(scorer.__code__.co_filename if hasattr(scorer, "__code__") else "")
    home, is_global = getattr(scorer, "__globals__", {}), scorer.__qualname__.isidentifier()
    if isinstance(recipe, str | os.PathLike):
        return f"importlib.import_module('stranse_jax').get_config({str(Path(recipe).resolve())!r}).scorer"
    if is_global and home.get("__package__"):
        return f"importlib.import_module({home['__spec__'].name!r}).{scorer.__qualname__}"
    if file.is_file() and is_global:
        return f"runpy.run_path({str(file.resolve())!r})[{scorer.__qualname__!r}]"
    if file.is_file() and scorer.__qualname__.startswith("get_config."):
        return scorer_source(scorer, file)
    log.warning(
        "the scorer %s is at the top of no file, so fill it in where %s says", scorer.__name__, BEST_CONFIG
    )
    return "DEFINE_THE_SCORER_HERE"


def text(settings: Mapping[str, Any], scorer: str | None) -> bytes:
    """A config file with these settings, and with the expression that `scorer_source` gave, if any."""
    lines = ['"""The winner of a sweep. On the same data, `stranse train` trains it again."""', ""]
    lines += [f"import {name}\n" for name in ("importlib", "runpy") if (scorer or "").startswith(name)]
    lines += [
        "SETTINGS = {",
        *(f"    {name!r}: {x!r}," for name, x in flatten(settings).items()),
        "}",
        "",
        "",
    ]
    lines += ["def get_config():", f"    return dict(SETTINGS{f', scorer={scorer}' if scorer else ''})", ""]
    return "\n".join(lines).encode()
