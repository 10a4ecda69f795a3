"""Write one HTML page about a run: verdict, curves, ranks, a map and examples."""

from absl import flags

from stranse_jax.cli import common


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    common.text(values, "out", "The file to write. By default, report.html in the run folder.")


def main(values: flags.FlagValues) -> None:
    model = common.open_model(values)
    from stranse_jax.report.page import write_page

    print(write_page(model, values.workdir, values.out))
