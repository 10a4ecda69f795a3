"""The files of one checkpoint: an `.npz` from each process, with runs of rows under their table's name.

Rows go by entity id, so any placement can read them. Each run has the archive's CRC, and a file appears only
when it is whole, so a checkpoint needs no other mark of being complete.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from stranse_jax import files
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement, local_shards
from stranse_jax.run import format2
from stranse_jax.scorers.base import Params
from stranse_jax.training.state import State

_NOTES = "notes.json"
_MARK = b"without test"
"""The comment of an archive whose ids leave out the labels that only test has. Format 2 has none."""
_BYTES_AT_ONCE = 1 << 26


def write(
    folder: Path, notes: dict[str, Any], state: State, best: Params | None, placement: Placement
) -> None:
    """This process's rows of the tables that are shared out. Process 0 writes the rest."""
    path = folder / _name(hosts.index(), hosts.count())
    _write(path, notes if hosts.index() == 0 else None, _local_rows(state, best, placement))


def rewrite(source: Path, target: Path, change: Callable[[str, np.ndarray], np.ndarray]) -> None:
    """Copies a checkpoint as that of one process, with `change(name, table)` in place of each table."""
    runs: dict[str, dict[int, np.ndarray]] = {}
    for path in _files(source):
        for name, start, rows in _stored_rows(path):
            runs.setdefault(name, {})[start] = rows
    tables = ((name, np.concatenate([x for _, x in sorted(runs.pop(name).items())])) for name in list(runs))
    _write(target / _name(0, 1), read_notes(source), ((name, 0, change(name, x)) for name, x in tables))


def _write(path: Path, notes: Any, runs: Iterable[tuple[str, int, np.ndarray]]) -> None:
    with files.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = _MARK
        archive.writestr(_NOTES, json.dumps(notes))
        for name, first, rows in runs:
            at_once = max(_BYTES_AT_ONCE // max(rows[:1].nbytes, 1), 1)
            for start in range(0, len(rows), at_once):
                with archive.open(f"{name}@{first + start}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, rows[start : start + at_once], allow_pickle=False)


def is_complete(folder: Path) -> bool:
    return bool(_files(folder))


def is_cut_short(folder: Path) -> bool:
    """Whether the folder has only what a kill leaves of a checkpoint that is being written."""
    names = (path.name.removeprefix(".") for path in folder.iterdir())
    return not is_complete(folder) and all(name.startswith("process-") for name in names)


def verify(folder: Path) -> None:
    """Reads every file to its end, and raises an error where one does not match its CRC."""
    for path in _files(folder):
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} does not match its CRC")


def has_test_labels(folder: Path) -> bool:
    """Whether the tables have rows for the labels that only test has, as those of format 2 do."""
    with _files(folder)[0].open("rb") as file, zipfile.ZipFile(file) as archive:
        return archive.comment != _MARK


def read_notes(folder: Path) -> dict[str, Any]:
    with _files(folder)[0].open("rb") as file, zipfile.ZipFile(file) as archive:
        return format2.migrated_notes(json.loads(archive.read(_NOTES)))


def read_arrays(folder: Path, shapes: Any) -> Any:
    """Whole arrays on the host, in a tree like `shapes`."""
    arrays = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), shapes)
    tables = {name: np.atleast_1d(array) for name, array in _named(arrays).items()}
    missing = {name: table.size for name, table in tables.items()}
    for path in _files(folder):
        for stored in _stored_rows(path):
            for name, start, rows in format2.migrated(*stored, tables):
                tables[name][start : start + len(rows)] = rows
                missing[name] -= rows.size
    if any(missing.values()):
        raise ValueError(f"the rows of {max(missing, key=lambda name: abs(missing[name]))} do not add up")
    return arrays


def _local_rows(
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
