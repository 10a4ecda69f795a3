"""List the entities whose vectors are nearest to one entity's."""

from absl import flags

from stranse_jax.cli import common


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    common.text(values, "entity", "A label or a name.")
    common.define_rows(values)


def main(values: flags.FlagValues) -> None:
    entity = common.required(values, "entity")
    common.show_rows(values, common.open_model(values).neighbours(entity, top=values.top))
