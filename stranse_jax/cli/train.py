"""Train a model, save it and evaluate it. The same command again resumes."""

from collections.abc import Callable

from absl import flags

from stranse_jax.cli import common, process
from stranse_jax.configs import default
from stranse_jax.experiment import recipes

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
    common.switch(values, "print_config", "Print the resolved config as JSON, and stop.")
    common.define_platform(values)
    flags.DEFINE_integer(
        "devices", None, "How many devices. By default, all accelerators.", flag_values=values
    )
    for name, value in recipes.flatten(recipes.get_config()).items():
        _DEFINE[type(value)](_PREFIX + name, None, default.HELP[name], flag_values=values)


def epilogue() -> list[str]:
    return [
        "",
        "recipes, for --config:",
        *(f"  {name:<16}{about}" for name, about in recipes.recipes().items()),
    ]


def main(values: flags.FlagValues) -> None:
    given = {name: values[name].value for name in values if name.startswith(_PREFIX) and values[name].present}
    config = recipes.get_config(values.config, {name.removeprefix(_PREFIX): x for name, x in given.items()})
    from stranse_jax.experiment import stages

    stages.check(config)
    if values.print_config:
        common.print_json(config.to_dict())
        return
    data, workdir = common.required(values, "data"), common.required(values, "workdir")
    from stranse_jax.experiment.run import train
    from stranse_jax.graph.load import load_graph
    from stranse_jax.model.verdict import summary

    graph = load_graph(data, names=values.names, seed=config.seed, **common.reading(values))
    process.set_up_training(stages.last_layout(config, graph), values.devices)
    model = train(graph, config, workdir, platform=values.platform, devices=values.devices)
    metrics = model.training["metrics"]
    if metrics:
        print(summary(*list(metrics.items())[-1]))
    else:
        print("No triples were held out, so there is no telling how good this model is.")
