"""The run folder: what it holds, and whether a command may carry on in it."""

import contextlib
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict

from stranse_jax.errors import UserError
from stranse_jax.experiment.recipes import OPTIONS, as_json, flatten, get_config
from stranse_jax.files import write_json
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.words import ROLES, TRUE
from stranse_jax.model import labels
from stranse_jax.model.output import write_table
from stranse_jax.model.storage import RUN_MODEL

FORMAT = 2
RUN, CONFIG, METRICS, HISTORY = "run.json", "config.json", "metrics.json", "history.json"
CHECKPOINTS, EVENTS, SPLIT = "checkpoints", "events", "split"
_OWN = (CONFIG, METRICS, HISTORY, CHECKPOINTS, EVENTS, SPLIT, RUN_MODEL)
_LIBRARIES = ("stranse_jax", "jax", "jaxlib", "numpy", "optax", "flax", "chex", "orbax-checkpoint", "pyarrow")
_ADVICE = "use another --workdir"


@contextlib.contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it."""
    if not (workdir / RUN).exists() and (taken := [name for name in _OWN if (workdir / name).exists()]):
        raise UserError(f"{workdir} is no run folder, and a run would overwrite its {taken[0]}; {_ADVICE}")
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(workdir / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"{workdir} is in use by another run") from None
    with lock:
        yield


def resumed(workdir: Path, config: ConfigDict, fingerprint: Mapping[str, str]) -> ConfigDict:
    """The config, completed from the folder's run, from which it may differ by more epochs."""
    run = read_json(workdir / RUN)
    if run["format"] > FORMAT:
        raise UserError(f"{workdir} has format {run['format']}, which needs a newer stranse_jax")
    # A run of format 1 lacks the settings that add something to the plain recipe.
    saved = flatten(get_config("plain", read_json(workdir / CONFIG))) | {"scorer": config.scorer}
    asked = flatten(config) | ({"model": config.scorer.__name__} if config.scorer else {})
    asked = {name: x for name, x in asked.items() if x is not None and (x or "batch." not in name)}
    asked = {name: x for name, x in saved.items() if not name.startswith(OPTIONS)} | asked
    saved["epochs"] = max(saved["epochs"], asked["epochs"])
    if changed := [
        f"config.{name}={saved.get(name)}, not {asked.get(name)}"
        for name in asked | saved
        if (asked.get(name) or None) != (saved.get(name) or None)
    ]:
        raise UserError(f"{workdir} holds a run with {'; '.join(changed)}. Only epochs may grow; {_ADVICE}")
    if changed := [part for part, digest in fingerprint.items() if run["data"][part] != digest]:
        raise UserError(
            f"{workdir} holds a run on other data: there are changes in {', '.join(changed)}; {_ADVICE}"
        )
    return get_config(settings=asked)


def record(workdir: Path, config: ConfigDict, fingerprint: Mapping[str, str], devices: str) -> None:
    """Writes down what this run is."""
    versions = {"python": platform.python_version(), **{name: _version(name) for name in _LIBRARIES}}
    write_json(
        workdir / RUN, {"format": FORMAT, "data": fingerprint, "devices": devices, "versions": versions}
    )
    write_json(workdir / CONFIG, as_json(config))


def write_split(workdir: Path, graph: Graph) -> None:
    """The splits as a data folder, for other programs and later runs."""
    for split in SPLITS:
        true = graph.splits[split]
        triples = np.concatenate([true, graph.false.get(split, NO_TRIPLES)])
        table = pa.table(labels.describe(graph, triples)).select(ROLES)
        if split in graph.false:
            table = table.append_column(TRUE, pa.array(np.where(np.arange(len(triples)) < len(true), 1, -1)))
        write_table(table, workdir / SPLIT / f"{split}.tsv")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error})") from error


def _version(name: str) -> str | None:
    return next((found.version for found in importlib.metadata.distributions(name=name)), None)
