"""The files of the STransE authors' program. It computes `e · W`, so its matrices are ours transposed."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import Column, positions, take, to_numpy
from stranse_jax.graph.graph import SPLITS
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.formats import trained_facts
from stranse_jax.io.formats.escaping import escape
from stranse_jax.io.formats.exportable import Exportable
from stranse_jax.io.formats.vector_text import NumberFile, first_lines, lines, number_lines
from stranse_jax.io.lists import filled_columns
from stranse_jax.io.table import read_cells
from stranse_jax.scorers import models
from stranse_jax.scorers.comparisons import distance

OUTPUT, INIT, TRAIN = ".entity2vec", "entity2vec.init", "train.txt"
_VECTORS = {"entity": "entity", "relation": "translation"}
_MATRICES = {"head_matrix": "W1", "tail_matrix": "W2"}
_MOST_LABEL_BYTES = 999  # A longer label overruns the program's buffer.


def files(model: Exportable) -> dict[str, Iterable[bytes]]:
    """All that the program reads, and what it would write for this model."""
    prefix, graph = _prefix(model), model.graph
    entities, relations = _escaped(graph.entities), _escaped(graph.relations)
    contents: dict[str, Iterable[bytes]] = {}
    for kind, labels in ("entity", entities), ("relation", relations):
        vectors = np.asarray(model.params[kind][_VECTORS[kind]])
        contents[f"{kind}2id.txt"] = [lines([labels, pa.array(np.arange(len(labels)))])]
        contents[f"{kind}2vec.init"] = contents[f"{prefix}.{kind}2vec"] = list(number_lines(vectors))
    for split in SPLITS:
        contents[f"{split}.txt"] = trained_facts.pieces(graph, split)
    for name in _MATRICES.keys() & model.params["relation"]:
        matrices = np.asarray(model.params["relation"][name]).mT
        contents[f"{prefix}.{_MATRICES[name]}"] = number_lines(matrices.reshape(-1, matrices.shape[-1]))
    return contents


def _prefix(model: Exportable) -> str:
    """The program's way of naming a model, its size and its norm. It has two models."""
    own = model.description["name"]
    builder = None if model.description.get("custom") else models.MODELS[own].build
    if builder not in (models.transe, models.stranse):
        raise UserError(f"the authors' files hold TransE or STransE, not {own}; use --format=npz")
    name, size = "STransE" if builder is models.stranse else "TransE", model.description["options"]["dim"]
    return f"{name}.s{size}.l1_{int(model.scorer.compare == distance(1))}"


def _escaped(words: Vocabulary) -> pa.Array:
    labels = escape(words.labels)
    if (too_long := to_numpy(pc.binary_length(labels)) > _MOST_LABEL_BYTES).any():
        label = words.labels[too_long.argmax()].as_py()
        raise UserError(
            f"the authors' program holds labels of {_MOST_LABEL_BYTES} bytes, "
            f"and the {words.kind} that starts {label[:40]!r} is longer"
        )
    return labels


def find(path: Path) -> Path | None:
    """The file of entity vectors that a path stands for: in a folder, the last epoch's, or else the start."""
    if not path.is_dir():
        return path if path.name.endswith((OUTPUT, INIT)) else None
    outputs = sorted(path.glob(f"*{OUTPUT}"))
    numbered = [found for file in outputs if (found := re.fullmatch(rf"(.*)\.e(\d+)\{OUTPUT}", file.name))]
    if len({found[1] for found in numbered} or outputs) > 1:
        names = ", ".join(file.name for file in outputs)
        raise UserError(f"{path} holds several models; give --config.start_from one of the files {names}")
    if numbered:
        return path / max(numbered, key=lambda found: int(found[2]))[0]
    return next((file for file in [*outputs, path / INIT] if file.is_file()), None)


def norm(path: Path) -> int | None:
    """The norm of the distance, where the file's name tells it."""
    found = re.search(r"\.l1_([01])\.", path.name)
    return 2 - int(found[1]) if found else None


def read(path: Path) -> tuple[dict[str, Column], dict[str, dict[str, np.ndarray]]]:
    """The labels, as they are written, and the tables of the model whose entity vectors `find` gave."""
    labels = {kind: _read_labels(path.with_name(f"{kind}2id.txt")) for kind in _VECTORS}
    entities = _read_table(path, len(labels["entity"]))
    count, size = len(labels["relation"]), entities.shape[1]
    beside = path.with_name("relation2vec".join(path.name.rsplit("entity2vec", 1)))
    relations = {"translation": _read_table(beside, count, size)}
    matrices = {name: path.with_suffix(f".{ending}") for name, ending in _MATRICES.items()}
    if path.name.startswith("STransE") or any(file.exists() for file in matrices.values()):
        for name, file in matrices.items():
            relations[name] = _read_table(file, count * size, size).reshape(count, size, size).mT
    return labels, {"entity": {"entity": entities}, "relation": relations}


def _read_labels(path: Path) -> Column:
    """In the order of their ids."""
    cells = read_cells(path, lambda row: False)
    labels, ids = filled_columns(cells, 2, "a label and an id")
    order = np.arange(len(cells))
    places = positions(ids, pa.array(order).cast(pa.string()))
    cells.origin.refuse(
        (places < 0) | (positions(ids, ids) != order) | (positions(labels, labels) != order),
        lambda row: f"expected a new label and a new id below {len(cells):,}, found {cells.row(row)}",
    )
    return take(labels, np.argsort(places))


def _read_table(path: Path, rows: int, size: int | None = None) -> np.ndarray:
    table = np.concatenate([numbers for _, numbers in NumberFile(path, first_lines(path)[0]).batches()])
    if table.shape != (rows, size := size or table.shape[1]):
        raise UserError(
            f"{path}: the files beside it call for {rows:,} rows of {size} numbers, "
            f"not {len(table):,} of {table.shape[1]}"
        )
    return table
