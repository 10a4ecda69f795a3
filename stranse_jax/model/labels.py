"""From the user's labels to a model's ids, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import take, to_numpy
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.graph.vocabulary import UNKNOWN, Vocabulary
from stranse_jax.io.header_synonyms import ROLES

if TYPE_CHECKING:
    from stranse_jax.model.model import Model


def vocabulary(graph: Graph, column: int) -> Vocabulary:
    """The vocabulary of one column of a triple."""
    return graph.relations if column == RELATION else graph.entities


def trained_id(model: Model, column: int, label: str) -> int:
    """The id of a label or a name, which must be in a training triple."""
    words = vocabulary(model.graph, column)
    if not isinstance(label, str):
        raise UserError(f"labels are text, and {label!r} is not")
    if not model.is_trained[words.kind][found := words.id(label)]:
        raise UserError(
            f"the {words.kind} {label!r} is in no training triple, so the model knows nothing of it"
        )
    return found


def resolve(model: Model, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The ids of a table of triples, −1 for an unknown label, and why each row cannot be scored, or ""."""
    ids, notes = np.empty((len(table), len(ROLES)), np.int32), np.full(len(table), "", object)
    for column, role in reversed(list(enumerate(ROLES))):
        words = vocabulary(model.graph, column)
        ids[:, column] = found = words.ids(table[role])
        notes[(found == UNKNOWN) & to_numpy(table[role].is_valid())] = f"unknown {role}"
        notes[(found != UNKNOWN) & ~model.is_trained[words.kind][found]] = (
            f"the {role} is in no training triple"
        )
    return ids, notes


def texts(words: Vocabulary, role: str, ids: np.ndarray) -> dict[str, pa.Array]:
    """A column of labels, and one of names if there are any."""
    names = {} if words.names is None else {f"{role}_name": take(words.names, ids)}
    return {role: take(words.labels, ids), **names}


def describe(graph: Graph, triples: np.ndarray) -> dict[str, pa.Array]:
    """The columns head, relation and tail, then those of their names."""
    columns: dict[str, pa.Array] = dict.fromkeys(ROLES)
    for column, role in enumerate(ROLES):
        columns.update(texts(vocabulary(graph, column), role, triples[:, column]))
    return columns


def listed(graph: Graph, triples: np.ndarray) -> list[list[str]]:
    """Each triple as `[head, relation, tail]`, by label."""
    columns = describe(graph, triples)
    return [list(fact) for fact in zip(*(columns[role].to_pylist() for role in ROLES), strict=True)]


def ranked_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Arrow and NumPy columns as rows of plain values, numbered from 1."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [{"rank": rank, **dict(zip(columns, row, strict=True))} for rank, row in enumerate(rows, 1)]
