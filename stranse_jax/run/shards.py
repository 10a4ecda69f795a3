"""The files of one checkpoint: an `.npz` from each process, with runs of rows under their table's name.

Rows go by entity id, so any placement can read them. Each run has the archive's CRC, and a file appears only
when it is whole, so a checkpoint needs no other mark of being complete.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from stranse_jax import files
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement, local_shards
from stranse_jax.scorers.base import Params
from stranse_jax.training.state import State

_NOTES = "notes.json"
_ORBAX = "_CHECKPOINT_METADATA"
"""What marks a checkpoint of format 1."""
_BYTES_AT_ONCE = 1 << 26


def write(
    folder: Path, notes: dict[str, Any], state: State, best: Params | None, placement: Placement
) -> None:
    """This process's rows of the tables that are shared out. Process 0 writes the rest."""
    with (
        files.replacing(folder / _name(hosts.index(), hosts.count())) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(_NOTES, json.dumps(notes if hosts.index() == 0 else None))
        for name, first, rows in _own_rows(state, best, placement):
            at_once = max(_BYTES_AT_ONCE // max(rows[:1].nbytes, 1), 1)
            for start in range(0, len(rows), at_once):
                with archive.open(f"{name}@{first + start}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, rows[start : start + at_once], allow_pickle=False)


def is_complete(folder: Path) -> bool:
    return bool(_files(folder)) or (folder / _ORBAX).exists()


def read_notes(folder: Path) -> dict[str, Any]:
    if (folder / _ORBAX).exists():
        return json.loads((folder / "notes" / "metadata").read_bytes())
    with _files(folder)[0].open("rb") as file, zipfile.ZipFile(file) as archive:
        return json.loads(archive.read(_NOTES))


def read_arrays(folder: Path, shapes: Any) -> Any:
    """Whole arrays on the host, in a tree like `shapes`."""
    arrays = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), shapes)
    if (folder / _ORBAX).exists():
        import orbax.checkpoint as ocp

        return ocp.StandardCheckpointer().restore((folder / "arrays").resolve(), arrays)
    tables = {name: np.atleast_1d(array) for name, array in _named(arrays).items()}
    missing = {name: table.size for name, table in tables.items()}
    for path in _files(folder):
        for name, start, rows in _stored_rows(path):
            tables[name][start : start + len(rows)] = rows
            missing[name] -= rows.size
    if any(missing.values()):
        raise ValueError(f"the rows of {max(missing, key=lambda name: abs(missing[name]))} do not add up")
    return arrays


def _own_rows(
    state: State, best: Params | None, placement: Placement
) -> Iterator[tuple[str, int, np.ndarray]]:
    """Runs of rows, each with its table's name and its first id."""
    by_entity, process = _named({"state": state.by_entity()}), hosts.index()
    for name, array in _named({"state": state, "best": best}).items():
        if state.sharded and by_entity.get(name):
            for (_, ids), rows in zip(placement.shards(state.sharded), local_shards(array), strict=True):
                yield name, ids.start, rows[: max(state.sharded - ids.start, 0)]
        elif name.startswith("best/entity/"):  # Every host has these.
            start, stop = (len(array) * each // hosts.count() for each in (process, process + 1))
            yield name, start, array[start:stop]
        elif process == 0:
            yield name, 0, np.atleast_1d(array)


def _stored_rows(path: Path) -> Iterator[tuple[str, int, np.ndarray]]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        for member in archive.namelist():
            if member != _NOTES:
                name, start = member.removesuffix(".npy").rsplit("@", 1)
                yield name, int(start), np.load(io.BytesIO(archive.read(member)))


def _named(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _name(process: int, processes: int) -> str:
    return f"process-{process}-of-{processes}.npz"


def _files(folder: Path) -> list[Path]:
    """Those of all processes, or none if one is missing."""
    found = {path.name for path in folder.glob("process-*.npz")}
    names = [_name(process, len(found)) for process in range(len(found))]
    return [folder / name for name in names] if found == set(names) else []
