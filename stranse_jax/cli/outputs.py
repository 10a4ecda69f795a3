"""The flags that name a file to write. Each command that has one gets `--overwrite`, and the rule with it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from absl import flags

from stranse_jax import overwriting, run_files
from stranse_jax.cli import common
from stranse_jax.files import as_path, is_remote

_OUTPUTS = ("out", "ranks")
_MODELS = ("workdir", "workdirs")
_NO_PATHS = ("head", "relation", "tail", "entity", "where", "split", "format")


def define(values: flags.FlagValues) -> None:
    if any(name in values for name in _OUTPUTS):
        common.switch(values, "overwrite", "Replace a file that is not this command's own, unchanged output.")


@contextlib.contextmanager
def guarded(name: str, command: ModuleType, values: flags.FlagValues) -> Iterator[None]:
    """Around a command: refuses its outputs before the work is done, and notes their checksums after it.

    A command with `GUARDS_OUTPUT` calls a function that does so itself, but cannot know all the inputs.
    """
    paths = [as_path(str(values[flag].value)) for flag in _OUTPUTS if flag in values and values[flag].value]
    inputs = _inputs(values) if paths else []
    if getattr(command, "GUARDS_OUTPUT", False):
        for path in paths:
            overwriting.refuse_input(path if is_remote(path) else path.expanduser(), inputs)
        paths = []
    with overwriting.guarded(*(overwriting.Output(path, name, values.overwrite, inputs) for path in paths)):
        yield


def _inputs(values: flags.FlagValues) -> list[Any]:
    """Whatever other flags name. Of a model's folder, that is only the model."""
    given: dict[str, Any] = {name: values[name].value for name in values if values[name].value}
    inputs = [value for name, value in given.items() if name not in (*_OUTPUTS, *_MODELS, *_NO_PATHS)]
    for value in (given[name] for name in _MODELS if name in given):
        for folder in [value, *value.split(",")] if isinstance(value, str) else value:
            for pattern in run_files.OF_MODEL:
                inputs += [*Path(folder).glob(pattern), *Path(folder, run_files.MODEL).glob(pattern)]
    return inputs
