"""Give each triple of a file a score, a probability and a verdict of true or false."""

from absl import flags

from stranse_jax.cli import common, given_facts


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    common.text(values, "triples", "A file of triples.")
    about = (
        "The share of the triples that is true, as 0.5 in a classification benchmark. By default, a triple "
        "gets the probability that predict gives."
    )
    flags.DEFINE_float("prior", None, about, flag_values=values)
    common.text(values, "out", common.TABLE_FILE)
    given_facts.define(values)


def main(values: flags.FlagValues) -> None:
    triples = common.required(values, "triples")
    common.show_table(
        given_facts.open_model(values).score(triples, prior=values.prior, **common.reading(values)),
        values.out,
    )
