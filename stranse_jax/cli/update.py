"""Bring a model up to date with new facts, facts marked false, or a reviewed list of suggestions."""

from absl import flags

from stranse_jax.cli import common, process


def define(values: flags.FlagValues) -> None:
    common.text(values, "base", "The run or the saved model to go on from. It does not change.")
    common.text(
        values, "data", "A file of new facts, or suggestions with yes or no in their column `verdict`."
    )
    common.text(values, "workdir", "A folder for the new run.")
    common.text(values, "names", "A file of labels and their readable names, which add to the base's.")
    common.text(
        values, "config", "The config file that the base was trained with, if it has your own functions."
    )
    common.define_platform(values)
    flags.DEFINE_integer(
        "devices", None, "How many devices. By default, all accelerators.", flag_values=values
    )
    flags.DEFINE_integer(
        "sample", None, "Triples of a split that metrics.json ranks. 0 is all.", flag_values=values
    )
    common.define_overwriting_workdir(values)
    common.define_reading(values)


def main(values: flags.FlagValues) -> None:
    base, data, workdir = (common.required(values, name) for name in ("base", "data", "workdir"))
    process.set_up_devices(values.devices)
    process.start_only(values.platform)
    from stranse_jax.model import changes
    from stranse_jax.run.update import update

    options = {
        x: getattr(values, x) for x in ("config", "names", "platform", "devices", "sample", "overwrite")
    }
    print(
        changes.summary(update(base, data, workdir, **options, **common.reading(values)).training["update"])
    )
