"""Set runs side by side on the same held-out triples, with a paired test and the spread over seeds."""

from absl import flags

from stranse_jax.cli import common


def define(values: flags.FlagValues) -> None:
    common.text(
        values, "workdirs", "Run folders, with commas between them. Each is tested against the first."
    )
    common.text(values, "split", "valid or test.", "test")
    about = "Rank only this many of the triples. 0 is all. By default, all unless the graph is huge."
    flags.DEFINE_integer("sample", None, about, flag_values=values)
    common.text(values, "config", "The config file of the runs whose scorer is not built in.")
    common.switch(values, "json", "Print all figures as JSON.")


def main(values: flags.FlagValues) -> None:
    workdirs = [name for name in common.required(values, "workdirs").split(",") if name]
    from stranse_jax.report.comparison import compare, format_comparison

    found = compare(workdirs, values.split, sample=values.sample, config=values.config)
    if values.json:
        common.print_json(found)
    else:
        print(format_comparison(found))
