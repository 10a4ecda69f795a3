"""Which entities may answer a query."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.evaluation.ranks import Candidates, everyone
from stranse_jax.graph.answers import Side
from stranse_jax.graph.arrow import positions
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION, sort_distinct
from stranse_jax.graph.vocabulary import UNKNOWN
from stranse_jax.io.lists import read_labels, read_pairs
from stranse_jax.io.table import is_path
from stranse_jax.progress import log


def choose(graph: Graph, candidates: Any = None, types: Any = None, encoding: str = "utf-8") -> Candidates:
    """The candidates that the user describes. With both arguments, an entity must meet both.

    Args:
        candidates: "seen", for the entities that train has on that side of the relation; a list or a file of
            labels; or a mapping from "head" and "tail" to one of those.
        types: A file or table of entities and their types. It allows the types that train has on that side
            of the relation.
    """
    if isinstance(candidates, Mapping):
        if unknown := set(candidates) - {"head", "tail"}:
            raise UserError(f"candidates go by 'head' and 'tail', not by {unknown.pop()!r}")
        sides = [_one_side(graph, candidates.get(side.name.lower()), encoding) for side in Side]
    else:
        sides = len(Side) * [_one_side(graph, candidates, encoding)]
    if types is None:
        return lambda relation, side: sides[side](relation, side)
    typed = _typed(graph, types, encoding)
    return lambda relation, side: np.intersect1d(
        sides[side](relation, side), typed(relation, side), assume_unique=True
    )


def seen(graph: Graph) -> Candidates:
    """The entities that train has on that side of the relation."""
    bounds = np.searchsorted(graph.train[:, RELATION], np.arange(len(graph.relations) + 1))
    return lambda relation, side: sort_distinct(
        graph.train[bounds[relation] : bounds[relation + 1], side.answer].copy()
    )


def _one_side(graph: Graph, candidates: Any, encoding: str) -> Candidates:
    if candidates is None:
        return everyone(len(graph.entities))
    if isinstance(candidates, str) and candidates == "seen":
        return seen(graph)
    if isinstance(candidates, list | tuple | set):
        ids = np.array([graph.entities.id(label) for label in candidates], np.int32)
    else:
        ids = _known_ids(graph, read_labels(candidates, encoding=encoding, known=graph.entities), candidates)
    allowed = sort_distinct(ids[ids != UNKNOWN])
    return lambda relation, side: allowed


def _typed(graph: Graph, types: Any, encoding: str) -> Candidates:
    pairs = read_pairs(types, "type", encoding=encoding, known=[graph.entities])
    ids, kinds = _known_ids(graph, pairs["label"], types), positions(pairs["type"], pairs["type"])
    ids, kinds = ids[ids != UNKNOWN], kinds[ids != UNKNOWN]

    in_train = seen(graph)

    def allowed(relation: int, side: Side) -> np.ndarray:
        used = kinds[np.isin(ids, in_train(relation, side))]
        return sort_distinct(ids[np.isin(kinds, used)])

    return allowed


def _known_ids(graph: Graph, labels: Any, source: Any) -> np.ndarray:
    """The ids of a file's labels. Unknown ones get a warning, or an error if all are unknown."""
    ids, name = graph.entities.ids(labels), source if is_path(source) else "the candidates"
    if len(unknown := np.flatnonzero(ids == UNKNOWN)):
        example = labels[unknown[0]].as_py()
        if len(unknown) == len(ids):
            raise UserError(f"{name}: lists no entity of the model; its first label is {example!r}")
        log.warning("%s: left out %d labels that the model lacks, such as %r", name, len(unknown), example)
    return ids
