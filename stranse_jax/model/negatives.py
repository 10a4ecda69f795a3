"""Reading fixed negatives, in the arrays that the Open Graph Benchmark's link data sets have."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.files import as_path
from stranse_jax.graph.answers import Side
from stranse_jax.graph.arrow import prefixed
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.vocabulary import UNKNOWN
from stranse_jax.io import ogb
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.pickled_arrays import read_arrays
from stranse_jax.io.table import is_path

_NEGATIVES = tuple(f"{side.name.lower()}_neg" for side in Side)


def read_negatives(graph: Graph, source: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """The triples, and for each `Side` their negatives, as the graph's ids.

    Args:
        source: A mapping, an `.npz` file or OGB's `.pt` file, with the arrays head, relation and tail, of
            shape [n], and head_neg and tail_neg, of shape [n, k]. They hold labels or names. A number stands
            for the label with its digits or, in a file of an OGB data set's folder, for its label there.
            With head_type and tail_type, an entity's label starts with its type and a colon.
    """
    name, arrays, root = "the negatives", source, None
    if is_path(source):
        name, arrays, root = source, _load(as_path(source)), ogb.find_root(Path(source).parent)
    if not isinstance(arrays, Mapping) or not {*ROLES, *_NEGATIVES} <= set(arrays):
        raise UserError(f"{name}: needs the arrays {', '.join([*ROLES, *_NEGATIVES])}")
    mapping = ogb.Labels(root / "mapping") if root else None
    try:
        ids = {key: _as_ids(graph, mapping, key, *_checked(arrays, key)) for key in (*ROLES, *_NEGATIVES)}
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    return np.stack([ids[role] for role in ROLES], axis=1), [ids[key] for key in _NEGATIVES]


def _load(path: Path) -> dict[str, np.ndarray]:
    if path.suffix == ".pt":
        return read_arrays(path)
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UserError(f"{path}: not a file of numbers or text from numpy.savez") from None


def _checked(arrays: Mapping[str, Any], key: str) -> tuple[np.ndarray, np.ndarray]:
    """One of the arrays, and the type of the entities in each of its rows, or ""."""
    count, type_key = np.size(arrays["head"]), f"{key.removesuffix('_neg')}_type"
    wanted = f"{key} must have shape [{count}{', k' if key in _NEGATIVES else ''}] and not be empty"
    try:
        values = np.asarray(arrays[key])
    except ValueError:
        raise UserError(f"{wanted}, but its rows differ in length") from None
    if values.shape[:1] != (count,) or values.ndim != 1 + (key in _NEGATIVES) or not values.size:
        raise UserError(f"{wanted}, but has {list(values.shape)}")
    types = np.asarray(arrays.get(type_key, np.full(count, "")), str)
    if types.shape != (count,):
        raise UserError(f"{type_key} must have shape [{count}]")
    return values.astype(str) if values.dtype == object else values, types


def _as_ids(
    graph: Graph, mapping: ogb.Labels | None, key: str, values: np.ndarray, types: np.ndarray
) -> np.ndarray:
    words, ids = graph.relations if key == "relation" else graph.entities, np.empty(values.shape, np.int32)
    for kind in np.unique(types).tolist():
        coded = pa.array(values[types == kind].ravel()).dictionary_encode()
        labels = pa.chunked_array([coded.dictionary.cast(pa.string())])
        if mapping:
            labels = (
                mapping.of_relations(labels)
                if key == "relation"
                else mapping.of_entities(labels, kind or None)
            )
        elif kind:
            labels = prefixed(f"{kind}:", labels)
        if UNKNOWN in (found := words.ids(labels)):
            words.id(labels[int(found.argmin())].as_py())  # It raises an error that lists near matches.
        ids[types == kind] = found[np.asarray(coded.indices)].reshape(-1, *values.shape[1:])
    return ids
