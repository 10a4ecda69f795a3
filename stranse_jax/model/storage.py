"""The saved model: a folder with `model.json` and one safetensors file. Nothing in it is ever run.

The arrays' file is named after its checksum and `model.json` is replaced last, so a save that is cut short
leaves the earlier model whole.
"""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from stranse_jax.errors import UserError
from stranse_jax.files import write_atomically
from stranse_jax.graph.arrow import null_where, text_array
from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model.trained import Calibration, Trained

FORMAT = 1
INDEX = "model.json"
RUN_MODEL = "model"
"""Where a run folder keeps its model."""

_DIGITS = 16
Loaded = TypeVar("Loaded", bound=Trained)


def save(model: Trained, folder: str | os.PathLike[str]) -> None:
    """Writes the model, with its labels and known facts, into a folder."""
    folder, graph = Path(folder), model.graph
    groups: dict[str, Any] = {**model.params, "true": graph.splits, "false": graph.false}
    arrays = safetensors.numpy.save(
        {
            f"{group}/{name}": np.ascontiguousarray(x)
            for group, items in groups.items()
            for name, x in items.items()
        }
    )
    checksum = hashlib.sha256(arrays).hexdigest()
    index = {
        "format": FORMAT,
        "scorer": model.description,
        "training": model.training,
        "sha256": checksum,
        "calibration": model.calibration and dataclasses.asdict(model.calibration),
        "entities": _describe(graph.entities),
        "relations": _describe(graph.relations),
    }
    write_atomically(folder / _arrays_name(checksum), arrays)
    write_atomically(folder / INDEX, json.dumps(index, ensure_ascii=False).encode())
    for path in folder.glob(_arrays_name("?" * _DIGITS)):
        if path.name != _arrays_name(checksum):
            path.unlink()


def find(folder: str | os.PathLike[str]) -> Path | None:
    """The model's own folder, given that or a run folder."""
    return next((path for path in (Path(folder), Path(folder, RUN_MODEL)) if (path / INDEX).is_file()), None)


def load(kind: type[Loaded], folder: str | os.PathLike[str]) -> Loaded:
    """Opens a saved model, or the model of a run folder."""
    if (found := find(folder)) is None:
        raise UserError(f"{folder}: no saved model there; `stranse train` saves one when it ends")
    try:
        return _read(kind, found)
    except UserError as error:
        raise UserError(f"{found}: {error}") from None
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(f"{found}: the model is damaged ({type(error).__name__}: {error})") from error


def _read(kind: type[Loaded], folder: Path) -> Loaded:
    index = json.loads((folder / INDEX).read_bytes())
    if index["format"] > FORMAT:
        raise UserError(f"the model has format {index['format']}, which needs a newer stranse_jax")
    data = (folder / _arrays_name(index["sha256"])).read_bytes()
    groups: dict[str, dict[str, Any]] = {"entity": {}, "relation": {}, "true": {}, "false": {}}
    for key, array in safetensors.numpy.load(data).items():
        group, name = key.split("/", 1)
        groups[group][name] = array
    true, false = groups.pop("true"), groups.pop("false")
    entities, relations = (
        _vocabulary("entity", index["entities"]),
        _vocabulary("relation", index["relations"]),
    )
    graph = Graph(entities, relations, {split: true[split] for split in SPLITS}, false)
    calibration = index["calibration"] and Calibration(**index["calibration"])
    model = kind(index["scorer"], groups, graph, calibration, index["training"])
    if hashlib.sha256(data).hexdigest() != index["sha256"]:
        raise UserError("the model is damaged (its arrays do not match their checksum)")
    return model


def _arrays_name(checksum: str) -> str:
    return f"arrays-{checksum[:_DIGITS]}.safetensors"


def _describe(vocabulary: Vocabulary) -> dict[str, Any]:
    names = None if vocabulary.names is None else vocabulary.names.to_pylist()
    return {"labels": vocabulary.labels.to_pylist(), "names": names}


def _vocabulary(kind: str, described: dict[str, Any]) -> Vocabulary:
    names = described["names"] and text_array([name or "" for name in described["names"]])
    return Vocabulary(kind, text_array(described["labels"]), names and null_where(names, ""))
