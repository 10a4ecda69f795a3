"""Rank a split, or a file of triples, with a saved model."""

from absl import flags

from stranse_jax.cli import common
from stranse_jax.errors import UserError


def define(values: flags.FlagValues) -> None:
    common.define_model(values, is_heavy=True)
    common.text(values, "split", "train, valid or test.", "test")
    common.text(values, "triples", "A file of triples to rank in place of a split.")
    about = "OGB's test.pt, or an .npz like it: triples to rank, each among its own head_neg and tail_neg."
    common.text(values, "negatives", about)
    common.text(values, "ranks", f"Each triple's ranks. {common.TABLE_FILE}")
    flags.DEFINE_integer("sample", 0, "Rank only this many of the triples.", flag_values=values)
    common.switch(values, "json", "Print all figures as JSON.")
    common.define_candidates(values)
    common.define_reading(values)


def main(values: flags.FlagValues) -> None:
    given = [name for name in ("split", "triples", "negatives") if values[name].present]
    if len(given) > 1:
        raise UserError(f"give --{given[0]} or --{given[1]}, not both")
    model = common.open_model(values)
    from stranse_jax.io import output
    from stranse_jax.model import verdict

    output.check_path(values.ranks or "")
    found = model.assess(
        values.split,
        triples=values.triples,
        negatives=values.negatives,
        sample=values.sample,
        **common.candidates(values),
        **common.reading(values),
    )
    name = values.split if values.triples is None and values.negatives is None else "triples"
    if values.ranks:
        output.write_table(found.table(), values.ranks)
    if values.json:
        common.print_json({name: found.metrics})
    else:
        print(verdict.summary(name, found.metrics))
