"""Show what a graph holds, and whether its test triples leak from train."""

from collections.abc import Callable
from typing import Any

from absl import flags

from stranse_jax.cli import common
from stranse_jax.config.settings import SETTINGS

_SPLIT: dict[str, Callable[..., object]] = {
    "split_seed": flags.DEFINE_integer,
    "valid_share": flags.DEFINE_float,
    "test_share": flags.DEFINE_float,
}


def define(values: flags.FlagValues) -> None:
    common.define_data(values)
    for name, kind in _SPLIT.items():
        kind(f"config.{name}", SETTINGS[name].default, SETTINGS[name].help, flag_values=values)
    flags.DEFINE_alias("seed", "config.split_seed", flag_values=values)
    common.switch(values, "json", "Print JSON.")


def main(values: flags.FlagValues) -> None:
    from stranse_jax.graph.inspection import format_inspection, inspect_graph
    from stranse_jax.graph.load import load_graph

    data = common.required(values, "data")
    split: dict[str, Any] = {name.removeprefix("split_"): values[f"config.{name}"].value for name in _SPLIT}
    found = inspect_graph(load_graph(data, names=values.names, **split, **common.reading(values)))
    if values.json:
        common.print_json(found)
    else:
        print(format_inspection(found))
