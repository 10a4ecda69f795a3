"""Show what a graph holds, and whether its test triples leak from train."""

from absl import flags

from stranse_jax.cli import common


def define(values: flags.FlagValues) -> None:
    common.define_data(values)
    flags.DEFINE_integer("seed", 0, "Decides the split of a single file.", lower_bound=0, flag_values=values)
    common.switch(values, "json", "Print JSON.")


def main(values: flags.FlagValues) -> None:
    from stranse_jax.graph.inspection import format_inspection, inspect_graph
    from stranse_jax.graph.load import load_graph

    data = common.required(values, "data")
    found = inspect_graph(load_graph(data, names=values.names, seed=values.seed, **common.reading(values)))
    if values.json:
        common.print_json(found)
    else:
        print(format_inspection(found))
