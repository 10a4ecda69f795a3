"""The run folder: what it holds, and whether a command may carry on in it."""

import contextlib
import importlib.metadata
import json
import platform
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict

from stranse_jax import files
from stranse_jax.config.recipes import OPTIONS, as_json, flatten, get_config
from stranse_jax.errors import UserError
from stranse_jax.files import write_json
from stranse_jax.graph.arrow import coded
from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.io.header_synonyms import ROLES, TRUE
from stranse_jax.io.output import write_table
from stranse_jax.model import labels
from stranse_jax.model.storage import RUN_MODEL
from stranse_jax.parallel import hosts
from stranse_jax.run import locks

FORMAT = 2
RUN, CONFIG, METRICS, HISTORY = "run.json", "config.json", "metrics.json", "history.json"
CHECKPOINTS, EVENTS, SPLIT = "checkpoints", "events", "split"
_OWN = (CONFIG, METRICS, HISTORY, CHECKPOINTS, EVENTS, SPLIT, RUN_MODEL)
_LIBRARIES = ("stranse_jax", "jax", "jaxlib", "numpy", "optax", "flax", "chex", "orbax-checkpoint", "pyarrow")
_ADVICE = "use another --workdir"


@contextlib.contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it. Process 0 holds it for all."""
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.index() == 0:
                _check_free(workdir)
                stack.enter_context(locks.holding(workdir))
        if hosts.count() > 1:
            _check_shared(workdir)
        yield


def _check_free(workdir: Path) -> None:
    if re.match(r"\w\w+:/[^/]", str(workdir)):  # `pathlib` has made this of an address.
        raise UserError(
            f"{workdir}: only `train` can write to an object store, and takes its address as text"
        )
    if not (workdir / RUN).exists() and (taken := [name for name in _OWN if (workdir / name).exists()]):
        raise UserError(f"{workdir} is no run folder, and a run would overwrite its {taken[0]}; {_ADVICE}")


def _check_shared(workdir: Path) -> None:
    """Shards on the disks of separate hosts would never make a checkpoint."""
    probe = workdir / f".probe-{hosts.texts(uuid.uuid4().hex)[0]}"
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.index() == 0:
                probe.write_bytes(b"")
                stack.callback(probe.unlink)
        with hosts.together():
            if not probe.exists():
                raise UserError(f"{workdir} is not process 0's folder; use a shared disk or an object store")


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
    if (workdir / RUN).exists() and read_json(workdir / RUN)["data"] != fingerprint:
        files.remove_folder(workdir / SPLIT)
    versions = {"python": platform.python_version(), **{name: _version(name) for name in _LIBRARIES}}
    write_json(
        workdir / RUN, {"format": FORMAT, "data": fingerprint, "devices": devices, "versions": versions}
    )
    write_json(workdir / CONFIG, as_json(config))


def write_split(workdir: Path, graph: Graph) -> None:
    """The splits as a data folder, for other programs and later runs. Those that `record` has left stay."""
    for split in SPLITS:
        if (workdir / SPLIT / f"{split}.tsv").exists():
            continue
        true = graph.splits[split]
        triples = np.concatenate([true, graph.false[split]]) if split in graph.false else true
        columns = [coded(labels.vocabulary(graph, place).labels, ids) for place, ids in enumerate(triples.T)]
        table = pa.table(columns, ROLES)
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
