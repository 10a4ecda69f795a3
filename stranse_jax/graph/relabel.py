"""Carrying ids from one vocabulary over to another."""

import dataclasses

import numpy as np

from stranse_jax.graph.arrow import Column
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.vocabulary import Vocabulary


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
