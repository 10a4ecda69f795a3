"""Flags and ways of printing that several commands share."""

import dataclasses
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from stranse_jax.cli import process
from stranse_jax.errors import UserError
from stranse_jax.io.options import ReadOptions

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

TABLE_FILE = "A file for the table: .tsv, .csv, .json, .jsonl, .parquet, or .xlsx for a spreadsheet."
_DEFINE: dict[type, Callable[..., object]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def required(values: flags.FlagValues, name: str) -> str:
    if not values[name].value:
        raise UserError(f"--{name} is required: {values[name].help}")
    return str(values[name].value)


def text(values: flags.FlagValues, name: str, help: str, default: str | None = None) -> None:
    flags.DEFINE_string(name, default, help, flag_values=values)


def switch(values: flags.FlagValues, name: str, help: str) -> None:
    flags.DEFINE_bool(name, False, help, flag_values=values)


def define_reading(values: flags.FlagValues) -> None:
    for option in dataclasses.fields(ReadOptions):
        define = _DEFINE[option.metadata["kind"]]
        define(option.name, option.default, option.metadata["help"], flag_values=values)


def reading(values: flags.FlagValues) -> dict[str, Any]:
    """The options for reading files that have been given."""
    names = (option.name for option in dataclasses.fields(ReadOptions))
    return {name: values[name].value for name in names if values[name].present}


def define_data(values: flags.FlagValues) -> None:
    text(values, "data", "A data set's name, a folder with train, valid and test files, or a single file.")
    text(values, "names", "A file of labels and their readable names.")
    define_reading(values)


def define_overwriting_workdir(values: flags.FlagValues) -> None:
    switch(
        values, "overwrite", "Replace files in the workdir that have the names of a run's, but are no run's."
    )


def stated_settings(values: flags.FlagValues, config: Any) -> dict[str, Any]:
    """The settings that flags have given, with their values in the config."""
    from stranse_jax.config.recipes import flatten

    flat = flatten(config)
    return {
        name: x for name, x in flat.items() if f"config.{name}" in values and values[f"config.{name}"].present
    }


def define_platform(values: flags.FlagValues, is_heavy: bool = True) -> None:
    """Light work stays on the CPU, since an accelerator takes seconds to start and may be another job's."""
    if is_heavy or os.environ.get("JAX_PLATFORMS"):
        text(values, "platform", "cpu, gpu or tpu. By default, an accelerator if JAX finds one.")
    else:
        text(values, "platform", "cpu, gpu or tpu.", "cpu")


def define_model(values: flags.FlagValues, is_heavy: bool = False) -> None:
    text(values, "workdir", "A run folder, or a saved model's.")
    text(values, "config", "The config file that the model was trained with, if its scorer is not built in.")
    define_platform(values, is_heavy)


def use_platform(values: flags.FlagValues) -> None:
    import jax

    from stranse_jax.parallel import devices

    process.start_only(values.platform)
    jax.config.update("jax_default_device", devices.choose(values.platform)[0])


def open_model(values: flags.FlagValues) -> "Model":
    workdir = required(values, "workdir")
    use_platform(values)
    from stranse_jax.model.model import load

    return load(workdir, values.config)


def define_candidates(values: flags.FlagValues) -> None:
    choices = (
        "'seen' for those that train has on that side of the relation, or a file with a label on each line"
    )
    text(values, "candidates", f"The entities that may answer: {choices}.")
    text(values, "head_candidates", "The same, for heads alone.")
    text(values, "tail_candidates", "The same, for tails alone.")
    text(
        values,
        "types",
        "A file of entities and types. Answers must have a type that train has in their place.",
    )


def candidates(values: flags.FlagValues) -> dict[str, Any]:
    sides = {side: values[f"{side}_candidates"].value or values.candidates for side in ("head", "tail")}
    return {"candidates": sides["head"] if sides["head"] == sides["tail"] else sides, "types": values.types}


def define_rows(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("top", 10, "How many answers.", flag_values=values)
    switch(values, "json", "Print JSON, not TSV.")
    text(values, "out", TABLE_FILE)


def show_rows(values: flags.FlagValues, rows: Sequence[dict[str, Any]]) -> None:
    if values.json and not values.out:
        print_json(rows)
        return
    import pyarrow as pa

    from stranse_jax.graph.arrow import text_array

    if not (values.out or "").removesuffix(".gz").endswith((".json", ".jsonl")):
        # A cell holds no list, and `why` tells the same facts.
        rows = [{name: x for name, x in row.items() if not isinstance(x, list)} for row in rows]
    if not rows:
        print("no candidate is left to answer with", file=sys.stderr)
    if values.out:
        show_table(pa.Table.from_pylist(rows), values.out)
    elif rows:  # As text, since Arrow imports pandas to convert other values, which is slow.
        columns = [text_array([_cell(row[name]) for row in rows]) for name in rows[0]]
        show_table(pa.Table.from_arrays(columns, list(rows[0])), None)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return json.dumps(value) if isinstance(value, int) else value or ""


def show_table(table: Any, out: str | None) -> None:
    from stranse_jax.io import output

    if out:
        output.write_table(table, out)
    else:
        output.write_tsv(table, sys.stdout.buffer)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))
