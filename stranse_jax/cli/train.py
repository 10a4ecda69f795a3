"""Train a model, save it and evaluate it. The same command again resumes."""

from absl import flags
from ml_collections import ConfigDict

from stranse_jax.cli import cluster, common, process, settings
from stranse_jax.config import recipes

define_given, epilogue = settings.define_given, settings.epilogue
_OPTIONS = ("platform", "devices", "shard", "memory", "sample", "overwrite")


def define(values: flags.FlagValues) -> None:
    settings.define(values)
    about = "Share the entity table out among the devices. By default, only if it does not fit on one."
    flags.DEFINE_bool("shard", None, about, flag_values=values)
    flags.DEFINE_float("memory", None, "GiB on each device, in place of what it reports.", flag_values=values)
    about = (
        "Triples of a split that the final figures rank. 0 is all. By default, all unless the graph is huge."
    )
    flags.DEFINE_integer("sample", None, about, flag_values=values)
    common.define_overwriting_workdir(values)
    cluster.define(values)
    common.switch(
        values, "print_config", "Print the config as JSON, and stop. With --data, nothing is left open."
    )


def main(values: flags.FlagValues) -> None:
    # Before a user's config file can start JAX. Hosts may differ in cores, but not in devices.
    process.set_up_devices(values.devices, usual=1 if values.coordinator else 2)
    process.start_only(values.platform)
    config = settings.config(values)
    from stranse_jax.config import checks

    checks.check_values(config)
    if values.print_config and not values.data:
        common.print_json(recipes.as_json(config))
        return
    data, workdir = (
        common.required(values, "data"),
        "" if values.print_config else common.required(values, "workdir"),
    )
    with cluster.joined(values):
        _train(values, config, data, workdir)


def _train(values: flags.FlagValues, config: ConfigDict, data: str, workdir: str) -> None:
    from stranse_jax.config import choices
    from stranse_jax.model.verdict import summary
    from stranse_jax.parallel import devices, hosts
    from stranse_jax.run import run
    from stranse_jax.run.data import load_for_run

    reading = {"names": values.names, **common.reading(values)}
    if values.print_config:
        graph, offered = (
            load_for_run(data, config, **reading).graph,
            devices.choose(values.platform, values.devices),
        )
        config = choices.resolve(choices.on_platform(config, offered[0].platform), graph, len(offered))
        common.print_json(recipes.as_json(config))
        return
    options = {name: getattr(values, name) for name in _OPTIONS} | common.stated_settings(values, config)
    training = run.train(data, values.config, workdir, **reading, **options).training
    if hosts.index():
        return
    if metrics := training["metrics"]:
        print(summary(*list(metrics.items())[-1]))
    elif metrics := training.get("held_out_pass"):
        print(summary(*list(metrics.items())[-1]))
        print(
            "\nThe saved model was trained on every fact. These figures, and its probabilities, "
            "come from a first pass that held facts out."
        )
    else:
        print("No triples were held out, so there is no telling how good this model is.")
