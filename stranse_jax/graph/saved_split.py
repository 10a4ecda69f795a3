"""The split that a run saved, and whether some data still hold its facts."""

import dataclasses
from pathlib import Path

import numpy as np

from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.keys import distinct
from stranse_jax.graph.load import load_graph
from stranse_jax.graph.vocabulary import UNKNOWN


def load_split(folder: Path) -> Graph:
    """The graph in a run's `split` folder, with its labels exactly as they were written."""
    return load_graph(folder)


def same_facts(data: Graph, saved: Graph, *, by_split: bool) -> bool:
    """Whether two graphs hold the same true and false triples, however Unicode spells their labels.

    Args:
        by_split: Whether each triple must also stand in the same split.
    """
    entities, relations = (
        dataclasses.replace(ours, names=None).ids(theirs.labels)
        for ours, theirs in ((data.entities, saved.entities), (data.relations, saved.relations))
    )
    if (entities == UNKNOWN).any() or (relations == UNKNOWN).any():
        return False
    for splits in [[split] for split in SPLITS] if by_split else [list(SPLITS)]:
        for given, kept in (data.splits, saved.splits), (data.false, saved.false):
            ours, theirs = (
                np.concatenate([parts.get(split, NO_TRIPLES) for split in splits]) for parts in (given, kept)
            )
            head, relation, tail = theirs.T
            theirs = np.stack([entities[head], relations[relation], entities[tail]], axis=1)
            if not np.array_equal(distinct(ours), distinct(theirs.astype(np.int32))):
                return False
    return True
