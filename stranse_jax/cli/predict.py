"""Suggest missing facts: give two of head, relation and tail, or a relation alone, or nothing."""

from absl import flags

from stranse_jax.cli import common, given_facts
from stranse_jax.errors import UserError


def epilogue() -> list[str]:
    return ["", "An .xlsx file gets an empty column `verdict`. Fill it with yes or no, for `stranse update`."]


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    for role in "head", "relation", "tail":
        common.text(values, role, f"The label or name of the {role}.")
    common.text(values, "queries", "A file of triples, each with one cell empty or '?'.")
    common.switch(values, "include_known", "Keep the known facts of train, valid and test among the answers.")
    flags.DEFINE_float("min_probability", 0.0, "Leave out less likely answers.", flag_values=values)
    flags.DEFINE_bool("why", True, "Give each answer's reason. --nowhy saves time.", flag_values=values)
    common.define_candidates(values)
    common.define_rows(values)
    given_facts.define(values)


def main(values: flags.FlagValues) -> None:
    query = (values.head, values.relation, values.tail)
    if values.queries is not None and query.count(None) < len(query):
        raise UserError("give --queries or the parts of one query, not both")
    model = given_facts.open_model(values)
    options = {name: getattr(values, name) for name in ("top", "min_probability", "include_known", "why")}
    options |= common.candidates(values)
    if values.queries is None:
        rows = model.predict(*query, encoding=values.encoding, **options)
    else:
        rows = model.predict_many(values.queries, **options, **common.reading(values))
    if values.out and values.out.lower().removesuffix(".gz").endswith(".xlsx"):
        rows = [{**row, "verdict": None} for row in rows]
    common.show_rows(values, rows)
