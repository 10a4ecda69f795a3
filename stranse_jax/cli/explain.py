"""Give the reasons for a triple. Without a head and a tail, list the best rules of a relation, or of all."""

from absl import flags

from stranse_jax.cli import common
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


def main(values: flags.FlagValues) -> None:
    triple = (values.head, values.relation, values.tail)
    is_listing = values.head is None and values.tail is None
    if not is_listing and None in triple:
        raise UserError("give --head, --relation and --tail for a triple's reasons, or no ends for the rules")
    model = common.open_model(values)
    if is_listing:
        rules = model.best_rules(values.relation, top=values.top)
        if values.json and not values.out:
            common.print_json(rules.to_pylist())
        else:
            common.show_table(rules, values.out)
        return
    reasons = model.explain(*triple, top=values.top)
    is_json = values.out.endswith(".json") if values.out else values.json
    # A cell of a table holds no list, and `why` tells the same facts.
    common.show_rows(values, [{k: x for k, x in each.items() if is_json or k != "facts"} for each in reasons])
