"""Carrying ids from one vocabulary over to another."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import Column, positions, take, to_numpy
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.spelling import canonical
from stranse_jax.graph.vocabulary import UNKNOWN, Vocabulary


def label_ids(labels: Column, vocabulary: Vocabulary) -> np.ndarray:
    """The id of each label in the vocabulary, or −1. A name does not stand for its label here."""
    return dataclasses.replace(vocabulary, names=None).ids(labels)


def translated(triples: np.ndarray, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """The triples with each id replaced by what `entities` or `relations` has at that place.

    >>> translated(np.array([[0, 0, 1]]), np.array([7, 5]), np.array([2])).tolist()
    [[7, 2, 5]]
    """
    found = np.empty(triples.shape, np.int32)
    for column, ids in (HEAD, entities), (RELATION, relations), (TAIL, entities):
        found[:, column] = ids[triples[:, column]]
    return found


def with_labels(graph: Graph, entities: Column, relations: Column) -> Graph:
    """The same facts in a graph that has these labels too. Its ids keep their order, and make room.

    Texts that are already a label or a name add nothing, and a name that several labels share is an error.
    """
    (all_entities, entity_ids), (all_relations, relation_ids) = (
        _extended(graph.entities, entities),
        _extended(graph.relations, relations),
    )
    splits, false = (
        {split: translated(triples, entity_ids, relation_ids) for split, triples in parts.items()}
        for parts in (graph.splits, graph.false)
    )
    return Graph(all_entities, all_relations, splits, false, graph.undirected)


def _extended(words: Vocabulary, texts: Column) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary with the texts that it lacks, and the new id of each old one."""
    texts = pc.unique(texts).cast(words.labels.type)
    texts = take(texts, np.flatnonzero(words.ids(texts) == UNKNOWN))
    forms = canonical(texts)
    if words.names is not None:
        for shared in np.flatnonzero(positions(forms, canonical(words.names)) >= 0)[:1].tolist():
            words.id(texts[shared].as_py())
    texts = take(texts, np.unique(positions(forms, forms)))
    labels = pa.concat_arrays([words.labels, texts])
    order = to_numpy(pc.sort_indices(labels))
    names = words.names
    if names is not None:
        names = take(pa.concat_arrays([names, pa.nulls(len(texts), names.type)]), order)
    return Vocabulary(words.kind, take(labels, order), names), np.argsort(order)[: len(words)]
