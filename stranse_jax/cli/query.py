"""Answer a question of several steps: --where='?drug treats ?d . ?d "linked to" BRCA1'."""

from absl import flags

from stranse_jax.cli import common, given_facts


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    common.text(
        values,
        "where",
        "Patterns of head, relation and tail, with ' . ' between them. ?name is a variable, and the first is "
        "ranked. Quote a label that has spaces.",
    )
    flags.DEFINE_integer(
        "beam",
        None,
        "From how many values of a variable facts are predicted; usually 64. 0 gives proved answers only.",
        flag_values=values,
    )
    common.define_rows(values)
    given_facts.define(values)


def main(values: flags.FlagValues) -> None:
    where = common.required(values, "where")
    answers = given_facts.open_model(values).query(where, top=values.top, beam=values.beam)
    common.show_rows(values, answers)
