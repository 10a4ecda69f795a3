"""Write a model's labels and vectors for other programs."""

from absl import flags

from stranse_jax.cli import common

GUARDS_OUTPUT = True


def define(values: flags.FlagValues) -> None:
    common.define_model(values)
    common.text(values, "format", "npz, parquet, word2vec, projector (TensorBoard) or authors.", "npz")
    common.text(values, "out", "The file to write, or the folder for projector and authors.")


def main(values: flags.FlagValues) -> None:
    out = common.required(values, "out")
    common.open_model(values).export(out, values.format, overwrite=values.overwrite)
