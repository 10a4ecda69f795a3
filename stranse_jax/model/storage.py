"""The saved model: a folder with `model.json` and one safetensors file. Nothing in it is ever run.

The arrays' file is named after its checksum and `model.json` is replaced last, so a save that is cut short
leaves the earlier model whole.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import safetensors.numpy

from stranse_jax.description import Builder
from stranse_jax.errors import UserError
from stranse_jax.evaluation.scores import score_triples
from stranse_jax.files import as_path, replacing, write_atomically
from stranse_jax.graph.arrow import null_where, text_array
from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.graph.relabel import label_ids
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model.backtest import Backtest
from stranse_jax.model.calibration import Calibration
from stranse_jax.model.feedback import NO_VERDICTS, Verdicts
from stranse_jax.overwriting import Output, guarded
from stranse_jax.rules.reranker import Reranker
from stranse_jax.run_files import CONFIG, MODEL, MODEL_ARRAYS, is_run, read_json
from stranse_jax.run_files import MODEL_INDEX as INDEX
from stranse_jax.scorers.base import Params
from stranse_jax.scorers.reciprocal import join_inverses, split_inverses

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

FORMAT = 3

_DIGITS = 16
_PROBES = 32
_BYTES_AT_ONCE = 1 << 26


def save(model: Model, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Writes the model, with its labels and known facts, into a folder.

    Args:
        overwrite: Replace a model there even if `save` did not write it, or it has changed since. A run's
            model is never replaced.
    """
    with guarded(Output(as_path(folder) / INDEX, "Model.save", overwrite)):
        write(model, as_path(folder))


def write(model: Model, folder: Path) -> None:
    """Writes a model in place of any that the folder holds, as a run does in its own folder."""
    graph, reciprocal = model.graph, bool(model.description.get("reciprocal"))
    groups: dict[str, Any] = {
        **split_inverses(model.params, reciprocal),
        "true": graph.splits,
        "false": graph.false,
        "reranker": model.reranker.arrays if model.reranker else {},
        "verdicts": model.verdicts._asdict() if len(model.verdicts.triples) else {},
    }
    pieces = _safetensors(
        {f"{group}/{name}": x for group, items in groups.items() for name, x in items.items()}
    )
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    checksum = digest.hexdigest()
    index = {
        "format": FORMAT,
        "scorer": model.description,
        "training": model.training,
        "settings": model.settings,
        "sha256": checksum,
        **({"probe": _probe(model).tolist()} if model.description.get("custom") else {}),
        "calibration": model.calibration and dataclasses.asdict(model.calibration),
        "backtest": model.backtest and dataclasses.asdict(model.backtest),
        "reranker": model.reranker and model.reranker.about,
        "entities": _describe(graph.entities),
        "relations": _describe(graph.relations),
        "undirected": graph.undirected,
    }
    with replacing(folder / _arrays_name(checksum)) as file:
        for piece in pieces:
            file.write(piece)
    write_atomically(folder / INDEX, json.dumps(index, ensure_ascii=False).encode())
    for path in folder.glob(MODEL_ARRAYS):
        if path.name != _arrays_name(checksum):
            path.unlink()


def find(folder: str | os.PathLike[str]) -> Path | None:
    """The model's own folder, given that or a run folder."""
    folder = as_path(folder)
    places = [folder / MODEL] if is_run(folder) else [folder, folder / MODEL]
    return next((path for path in places if (path / INDEX).is_file()), None)


def files_of(folder: str | os.PathLike[str]) -> list[Path]:
    """The files of the model that `find` finds, if any."""
    return [found / INDEX, *found.glob(MODEL_ARRAYS)] if (found := find(folder)) else []


class Saved(NamedTuple):
    """What a model's files hold. Reading them needs no scorer."""

    about: dict[str, Any]
    params: Params
    graph: Graph


def load(kind: type[Model], folder: str | os.PathLike[str], custom: Builder | None = None) -> Model:
    """Opens a saved model, or the model of a run folder. `custom` makes a scorer that is not built in."""
    (index, params, graph), reranker, verdicts = _read(folder)
    with _reading(folder) as found:
        calibration = index["calibration"] and Calibration(**index["calibration"])
        backtest = index.get("backtest") and Backtest(**index["backtest"])
        model = kind(
            index["scorer"],
            join_inverses(params),
            graph,
            calibration,
            index["training"],
            custom,
            backtest=backtest,
            reranker=reranker,
            verdicts=verdicts,
            settings=index.get("settings") or _settings_of_run(found),
        )
        if "probe" in index and not np.allclose(_probe(model), index["probe"], rtol=1e-3, atol=1e-3):
            raise UserError(
                f"the scorer {model.description['name']!r} has changed since the model was trained"
            )
        return model


def _settings_of_run(found: Path) -> dict[str, Any] | None:
    """A model of format 2 has no settings of its own, but the run around it has."""
    is_in_run = found.name == MODEL and is_run(found.parent) and (found.parent / CONFIG).is_file()
    return {**read_json(found.parent / CONFIG), "start_from": ""} if is_in_run else None


def read_index(folder: str | os.PathLike[str]) -> dict[str, Any]:
    with _reading(folder) as found:
        index = json.loads((found / INDEX).read_bytes())
        if index["format"] > FORMAT:
            raise UserError(f"the model has format {index['format']}, which needs a newer stranse_jax")
        return index


def read(folder: str | os.PathLike[str]) -> Saved:
    """The embedding and the graph of a saved model."""
    return _read(folder)[0]


def read_verdicts(folder: str | os.PathLike[str], graph: Graph) -> Verdicts:
    """The verdicts of a saved model, in the ids of another graph."""
    (_, _, old), _, verdicts = _read(folder)
    return verdicts.renumbered(
        label_ids(old.entities.labels, graph.entities), label_ids(old.relations.labels, graph.relations)
    )


def _read(folder: str | os.PathLike[str]) -> tuple[Saved, Reranker | None, Verdicts]:
    index = read_index(folder)
    with _reading(folder) as found:
        data = (found / _arrays_name(index["sha256"])).read_bytes()
        if hashlib.sha256(data).hexdigest() != index["sha256"]:
            raise UserError("the model is damaged (its arrays do not match their checksum)")
        groups: dict[str, dict[str, Any]] = {"entity": {}, "relation": {}, "true": {}, "false": {}}
        if index["scorer"].get("reciprocal"):
            groups["inverse"] = {}
        for key, array in safetensors.numpy.load(data).items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = array
        true, false = groups.pop("true"), groups.pop("false")
        words = _vocabulary("entity", index["entities"]), _vocabulary("relation", index["relations"])
        reranker = Reranker(groups.pop("reranker"), index["reranker"]) if index.get("reranker") else None
        graph = Graph(*words, {x: true[x] for x in SPLITS}, false, tuple(index.get("undirected", ())))
        verdicts = Verdicts(**groups.pop("verdicts")) if "verdicts" in groups else NO_VERDICTS
        return Saved(index, groups, graph), reranker, verdicts


@contextlib.contextmanager
def _reading(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """The model's own folder. Whatever goes wrong with it becomes one line that names it."""
    if (found := find(folder)) is None:
        raise UserError(f"{folder}: no saved model there; `stranse train` saves one when it ends")
    try:
        yield found
    except UserError as error:
        raise UserError(f"{found}: {error}") from None
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(f"{found}: the model is damaged ({type(error).__name__}: {error})") from error


def _probe(model: Model) -> np.ndarray:
    """A few scores, which show whether a user's scorer is still the function that was trained."""
    train = model.graph.train
    return score_triples(model.fitted, train[:: -(-len(train) // _PROBES)])


def _safetensors(arrays: Mapping[str, Any]) -> list[memoryview]:
    """A safetensors file, as views of the arrays. The library's writer would hold two more copies of them."""
    header, pieces, end = {}, [], 0
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        kind = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
        data = array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().view(np.uint8).data
        pieces += [data[start : start + _BYTES_AT_ONCE] for start in range(0, len(data), _BYTES_AT_ONCE)]
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return [memoryview(len(text).to_bytes(8, "little") + text), *pieces]


def _arrays_name(checksum: str) -> str:
    return f"arrays-{checksum[:_DIGITS]}.safetensors"


def _describe(vocabulary: Vocabulary) -> dict[str, Any]:
    names = None if vocabulary.names is None else vocabulary.names.to_pylist()
    return {"labels": vocabulary.labels.to_pylist(), "names": names}


def _vocabulary(kind: str, described: dict[str, Any]) -> Vocabulary:
    names = described["names"] and text_array([name or "" for name in described["names"]])
    return Vocabulary(kind, text_array(described["labels"]), names and null_where(names, ""))
