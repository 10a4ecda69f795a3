"""The run folder: whether a run may use it, and the records that it keeps there."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import io
import platform
import re
import uuid
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict

from stranse_jax import files, overwriting, run_files
from stranse_jax.config.recipes import as_json
from stranse_jax.errors import UserError
from stranse_jax.files import write_json
from stranse_jax.graph.arrow import coded
from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.io.header_synonyms import ROLES, TRUE
from stranse_jax.io.output import write_tsv
from stranse_jax.model import storage
from stranse_jax.parallel import hosts
from stranse_jax.progress import log
from stranse_jax.run import locks
from stranse_jax.run_files import CHECKPOINTS, CONFIG, EVENTS, MODEL, NAMES, REPORT, RUN, SPLIT, read_json

FORMAT = 3
_LIBRARIES = ("stranse_jax", "jax", "jaxlib", "numpy", "optax", "flax", "chex", "pyarrow")
_VOCABULARIES = ("entities", "relations")
_ADVICE = "use another --workdir"


def check_free(workdir: Path, patterns: Collection[str], overwrite: bool, inputs: Collection[Any]) -> None:
    """Refuses a folder in which a run or a sweep that begins there would replace or hide something.

    Args:
        patterns: Those of the files that it would write.
        inputs: The files and folders that it reads.
    """
    if re.match(r"\w\w+:/[^/]", str(workdir)):  # `pathlib` has made this of an address.
        raise UserError(
            f"{workdir}: only `train` can write to an object store, and takes its address as text"
        )
    if run_files.is_sweep(workdir):
        raise UserError(f"{workdir} holds a sweep that has not ended; {_ADVICE}")
    place = workdir if files.is_remote(workdir) else workdir.resolve()
    if (run := run_files.owner(place / run_files.MODEL_INDEX)) and run != place:
        raise UserError(f"{workdir} is part of the run in {run}; {_ADVICE}")
    for name in CHECKPOINTS, EVENTS, SPLIT, MODEL:
        if (workdir / name).is_file():
            raise UserError(f"{workdir / name} is a file, and a run needs a folder of that name; {_ADVICE}")
    # A run that has failed before its first checkpoint has nothing to lose.
    failed = set(own_files(workdir, run_files.OF_RUN)) if run_files.is_run(workdir) else set()
    for path in own_files(workdir, [*patterns, *run_files.OF_MODEL]):
        parts = path.parts[len(workdir.parts) :]
        if path not in failed or parts[0] == SPLIT:  # The workdir may be the data's folder.
            overwriting.refuse_input(path, inputs)
        # What stands in these folders would not be replaced, but taken for the run's own and deleted in time.
        can_replace = parts[0] not in (CHECKPOINTS, EVENTS, run_files.SWEEP) and not path.is_dir()
        if path not in failed and not (can_replace and overwrite):
            raise UserError(
                f"{workdir} is no run folder, and a run would overwrite its {'/'.join(parts)}; {_ADVICE}"
                + (", or add --overwrite" if can_replace else "")
            )


def own_files(workdir: Path, patterns: Iterable[str]) -> list[Path]:
    """Whatever is in the folder that matches one of these patterns of `run_files`."""
    return [path for pattern in patterns for path in sorted(workdir.glob(pattern))]


def clear(workdir: Path) -> None:
    """Removes what `check_free` has allowed a new run to replace, so that none of it passes for the run's."""
    for path in own_files(workdir, [*run_files.OF_RUN, *run_files.OF_MODEL]):
        if path.is_file():
            path.unlink()


@contextlib.contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it. Process 0 holds it for all."""
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.index() == 0:
                stack.enter_context(locks.holding(workdir))
        if hosts.count() > 1:
            _check_shared(workdir)
        yield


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


def record(workdir: Path, config: ConfigDict, graph: Graph, devices: str) -> None:
    """Writes down what this run is: its data, its config, its split and its names."""
    versions = {"python": platform.python_version(), **{name: _version(name) for name in _LIBRARIES}}
    about = {"format": FORMAT, "data": graph.fingerprint(), "devices": devices, "versions": versions}
    write_json(workdir / RUN, about)
    write_json(workdir / CONFIG, as_json(config))
    for split in SPLITS:
        _write_split(workdir / SPLIT / f"{split}.tsv", _split_table(graph, split))
    names = {kind: getattr(graph, kind).names for kind in _VOCABULARIES}
    if names := {kind: {"names": x.to_pylist()} for kind, x in names.items() if x is not None}:
        write_json(workdir / NAMES, names)


def with_saved_names(graph: Graph, runs: Iterable[Path]) -> Graph:
    """A resumed run's graph, with the names that it had before wherever it is given none now."""
    for run in runs:
        if (run / NAMES).is_file():
            saved = read_json(run / NAMES)
        else:  # Format 2 has them only in the model.
            saved = storage.read_index(run) if storage.find(run) else {}
        for kind in _VOCABULARIES:
            vocabulary, names = getattr(graph, kind), saved.get(kind, {}).get("names")
            if vocabulary.names is None and names:
                named = dataclasses.replace(vocabulary, names=pa.array(names, pa.large_string()))
                graph = dataclasses.replace(graph, **{kind: named})
    return graph


@contextlib.contextmanager
def replacing_model(workdir: Path) -> Iterator[None]:
    """Around the writing of a run's model. The figures and the report of an earlier one do not outlast it."""
    index = workdir / MODEL / run_files.MODEL_INDEX
    (workdir / run_files.METRICS).unlink(missing_ok=True)
    before = overwriting.checksum(index) if index.is_file() else None
    yield
    if before and (workdir / REPORT).is_file() and before != overwriting.checksum(index):
        if overwriting.Output(workdir / REPORT, "report").is_own():
            (workdir / REPORT).unlink()
            log.info(
                "removed %s, which showed the earlier model; `stranse report` writes it", workdir / REPORT
            )
        else:
            log.warning("%s is left as it is, and is older than the model", workdir / REPORT)


def _split_table(graph: Graph, split: str) -> pa.Table:
    true = graph.splits[split]
    triples = np.concatenate([true, graph.false[split]]) if split in graph.false else true
    vocabularies = graph.entities, graph.relations, graph.entities
    table = pa.table([coded(x.labels, ids) for x, ids in zip(vocabularies, triples.T, strict=True)], ROLES)
    if split in graph.false:
        table = table.append_column(TRUE, pa.array(np.where(np.arange(len(triples)) < len(true), 1, -1)))
    return table


def _write_split(path: Path, table: pa.Table) -> None:
    """A file that is already there is compared with the table, and written again if it differs."""
    if path.exists():
        write_tsv(table, expected := _Digest())  # type: ignore[arg-type]
        if overwriting.checksum(path) == expected.sha256.hexdigest():
            return
        log.warning("%s is damaged or changed, so it is written again", path)
    with files.replacing(path) as file:
        write_tsv(table, file)


class _Digest(io.RawIOBase):
    """A file that keeps only the checksum of what is written to it."""

    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.sha256.update(data)
        return len(data)


def _version(name: str) -> str | None:
    return next((found.version for found in importlib.metadata.distributions(name=name)), None)
