"""Write one HTML page about a run: verdict, curves, ranks, a map and examples."""

from absl import flags

from stranse_jax.cli import common

GUARDS_OUTPUT = True


def define(values: flags.FlagValues) -> None:
    common.define_model(values, is_heavy=True)
    common.text(values, "out", "The file to write. By default, report.html in the run folder.")


def main(values: flags.FlagValues) -> None:
    workdir = common.required(values, "workdir")
    common.use_platform(values)
    from stranse_jax.report.page import write_report

    print(write_report(workdir, values.out, values.config, overwrite=values.overwrite))
