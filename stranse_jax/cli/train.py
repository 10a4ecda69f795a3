"""Train a model, save it and evaluate it. The same command again resumes."""

from pathlib import Path

from absl import flags

from stranse_jax.cli import common, process, settings
from stranse_jax.experiment import recipes

define_given, epilogue = settings.define_given, settings.epilogue


def define(values: flags.FlagValues) -> None:
    settings.define(values)
    common.switch(
        values, "print_config", "Print the config as JSON, and stop. With --data, nothing is left open."
    )


def main(values: flags.FlagValues) -> None:
    if (values.devices or 0) > 1:  # Before a user's config file or scorer can start JAX with one device.
        process.set_up_jax(values.devices)
    config = settings.config(values)
    from stranse_jax.experiment import checks

    checks.check_values(config)
    if values.print_config and not values.data:
        common.print_json(recipes.as_json(config))
        return
    data, workdir = (
        common.required(values, "data"),
        "" if values.print_config else common.required(values, "workdir"),
    )
    from stranse_jax.experiment import choices, run
    from stranse_jax.graph.load import load_graph
    from stranse_jax.model.verdict import summary
    from stranse_jax.training.batches import Layout

    graph = run.prepared(
        load_graph(data, names=values.names, seed=config.seed, **common.reading(values)), config
    )
    if values.print_config:
        common.print_json(recipes.as_json(choices.resolve(config, graph)))
        return
    process.set_up_training(Layout(**run.settled(Path(workdir), config, graph).batch), values.devices)
    model = run.train(graph, config, workdir, platform=values.platform, devices=values.devices)
    metrics = model.training["metrics"]
    if metrics:
        print(summary(*list(metrics.items())[-1]))
    else:
        print("No triples were held out, so there is no telling how good this model is.")
