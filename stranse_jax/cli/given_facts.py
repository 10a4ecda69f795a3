"""The flag `--facts`, by which a question comes with facts that the model lacks."""

from typing import TYPE_CHECKING

from absl import flags

from stranse_jax.cli import common

if TYPE_CHECKING:
    from stranse_jax.model.model import Model


def define(values: flags.FlagValues) -> None:
    """Defines `--facts`, and the flags for reading files."""
    common.text(
        values, "facts", "A file of more facts to go by, which may have entities that training never saw."
    )
    common.define_reading(values)


def open_model(values: flags.FlagValues) -> "Model":
    model = common.open_model(values)
    return model if values.facts is None else model.with_facts(values.facts, **common.reading(values))
