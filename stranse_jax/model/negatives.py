"""Reading fixed negatives, in the arrays that the Open Graph Benchmark's link data sets have."""

import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.files import as_path
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.vocabulary import UNKNOWN
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.table import is_path

_NEGATIVES = tuple(f"{side.name.lower()}_neg" for side in Side)


def read_negatives(graph: Graph, source: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """The triples, and for each `Side` their negatives, as the graph's ids.

    Args:
        source: A mapping or an `.npz` file with the arrays head, relation and tail, of shape [n], and
            head_neg and tail_neg, of shape [n, k]. They hold labels or names, and a number stands for the
            label with its digits. With head_type and tail_type, an entity's label is `TYPE:NUMBER`.
    """
    name = source if is_path(source) else "the negatives"
    arrays = _load(source) if is_path(source) else source
    if not isinstance(arrays, Mapping) or not {*ROLES, *_NEGATIVES} <= set(arrays):
        raise UserError(f"{name}: needs the arrays {', '.join([*ROLES, *_NEGATIVES])}")
    try:
        ids = {key: _ids(graph, arrays, key) for key in (*ROLES, *_NEGATIVES)}
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    return np.stack([ids[role] for role in ROLES], axis=1), [ids[key] for key in _NEGATIVES]


def _load(path: Any) -> dict[str, np.ndarray]:
    try:
        with as_path(path).open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UserError(f"{path}: not a file of numbers or text from numpy.savez") from None


def _ids(graph: Graph, arrays: Mapping[str, Any], key: str) -> np.ndarray:
    values, count = np.asarray(arrays[key]), np.size(arrays["head"])
    if values.shape[:1] != (count,) or values.ndim != 1 + (key in _NEGATIVES) or not values.size:
        wanted = f"[{count}, k]" if key in _NEGATIVES else f"[{count}]"
        raise UserError(f"{key} must have shape {wanted} and not be empty, but has {list(values.shape)}")
    types = np.asarray(arrays.get(f"{key.removesuffix('_neg')}_type", np.full(count, "")), str)
    if types.shape != (count,):
        raise UserError(f"{key.removesuffix('_neg')}_type must have shape [{count}]")
    words, ids = graph.relations if key == "relation" else graph.entities, np.empty(values.shape, np.int32)
    for kind in np.unique(types).tolist():
        some = values[types == kind]
        coded = pa.array(some.ravel()).dictionary_encode()
        labels = np.char.add(f"{kind}:" if kind else "", np.asarray(coded.dictionary).astype(str)).tolist()
        found = words.ids(labels)
        if UNKNOWN in found:
            words.id(labels[found.argmin()])  # It raises an error that lists near matches.
        ids[types == kind] = found[np.asarray(coded.indices)].reshape(some.shape)
    return ids
