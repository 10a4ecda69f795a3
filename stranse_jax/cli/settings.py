"""The flags that make a config, for the commands that train."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags
from ml_collections import ConfigDict

from stranse_jax.cli import common
from stranse_jax.config import recipes
from stranse_jax.config.settings import SETTINGS

_PREFIX = "config."
_DEFINE: dict[type, Callable[..., object]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def define(values: flags.FlagValues) -> None:
    common.define_data(values)
    common.text(values, "workdir", "The run folder.")
    common.text(values, "config", "A recipe's name, or a Python file with get_config().", "default")
    common.define_platform(values)
    flags.DEFINE_integer(
        "devices",
        None,
        "How many devices, in each process. By default, all accelerators.",
        flag_values=values,
    )
    for name, setting in SETTINGS.items():
        if setting.kind in _DEFINE:
            _DEFINE[setting.kind](_PREFIX + name, None, setting.help, flag_values=values)


def define_given(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    """A model's own options are whatever its function takes, so each that is given becomes a flag."""
    for argument in arguments:
        if (option := re.match(r"--?(config\.(?:options|extra)\.\w+)", argument)) and option[1] not in values:
            common.text(values, option[1], "A setting of your own.")


def epilogue() -> list[str]:
    return [
        "",
        "A model's own options are set with --config.options.NAME=VALUE.",
        "A config file can set these to functions, which get --config.extra.NAME=NUMBER in hyper.extra:",
        *(f"  config.{name}({x.function})" for name, x in SETTINGS.items() if x.function),
        "",
        "recipes, for --config:",
        *(f"  {name:<24}{about}" for name, about in recipes.recipes().items()),
    ]


def config(values: flags.FlagValues) -> ConfigDict:
    names = (
        name.removeprefix(_PREFIX) for name in values if name.startswith(_PREFIX) and values[name].present
    )
    given = {name: values[_PREFIX + name].value for name in names}
    given.update({name: literal(str(x)) for name, x in given.items() if name.startswith(recipes.FREE)})
    return recipes.get_config(values.config, given)


def literal(text: str) -> Any:
    """A number or a truth value where the text is one.

    >>> literal("3"), literal("0.5"), literal("True"), literal("tanh")
    (3, 0.5, True, 'tanh')
    """
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
