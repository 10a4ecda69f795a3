"""Give the reasons for a triple. Without a head and a tail, list the best rules of a relation, or of all."""

from absl import flags

from stranse_jax.cli import common, given_facts
from stranse_jax.errors import UserError


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    for role in "head", "relation", "tail":
        common.text(values, role, f"The label or name of the {role}.")
    flags.DEFINE_integer(
        "top", 5, "How many reasons, or how many rules for each relation.", flag_values=values
    )
    common.switch(values, "json", "Print JSON, not TSV.")
    common.text(values, "out", common.TABLE_FILE)
    given_facts.define(values)


def main(values: flags.FlagValues) -> None:
    triple = (values.head, values.relation, values.tail)
    is_listing = values.head is None and values.tail is None
    if not is_listing and None in triple:
        raise UserError("give --head, --relation and --tail for a triple's reasons, or no ends for the rules")
    model = given_facts.open_model(values)
    if is_listing:
        rules = model.best_rules(values.relation, top=values.top)
        if values.json and not values.out:
            common.print_json(rules.to_pylist())
        else:
            common.show_table(rules, values.out)
        return
    common.show_rows(values, model.explain(*triple, top=values.top))
