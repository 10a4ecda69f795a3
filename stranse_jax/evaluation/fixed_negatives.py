"""Ranking each answer among given wrong ones, as the Open Graph Benchmark does (Hu et al., 2020)."""

from collections.abc import Callable, Sequence

import numpy as np

from stranse_jax.evaluation.ranks import Ranks
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import RELATION, count_distinct, find, pair_keys
from stranse_jax.progress import progress

Scores = Callable[[np.ndarray, Side], np.ndarray]
"""The score of each triple, as an answer to the query for one side."""

_SCORES_AT_ONCE = 1 << 20


def rank_among(score: Scores, triples: np.ndarray, negatives: Sequence[np.ndarray]) -> Ranks:
    """The rank of each triple among its own negatives. Nothing is filtered, and a repeated negative counts.

    Args:
        negatives: For each `Side`, [triples, k]: the entities that replace that end of each triple.
    """
    counts = np.zeros((3, len(triples), len(Side)), np.int64)
    order = np.argsort(triples[:, RELATION], kind="stable")
    with progress("ranking", len(Side) * len(triples), "queries") as bar:
        for side in Side:
            width = 1 + negatives[side].shape[1]
            for rows in np.array_split(order, min(-(-len(order) * width // _SCORES_AT_ONCE), len(order))):
                lists = np.repeat(triples[rows, None], width, axis=1)
                lists[:, 1:, side.answer] = negatives[side][rows]
                truth, others = np.split(score(lists.reshape(-1, 3), side).reshape(-1, width), [1], axis=1)
                counts[:2, rows, side] = (others > truth).sum(axis=1), (others == truth).sum(axis=1)
                bar.update(len(rows))
            counts[2, :, side] = width - 1
    return Ranks(*counts)


def by_popularity(train: np.ndarray, entities: int) -> Scores:
    """Scores an answer by its count of training triples on that side of the relation."""
    counted = [
        count_distinct(pair_keys(train[:, RELATION], train[:, side.answer], entities)) for side in Side
    ]

    def score(triples: np.ndarray, side: Side) -> np.ndarray:
        keys, counts = counted[side]
        places, is_used = find(keys, pair_keys(triples[:, RELATION], triples[:, side.answer], entities))
        return counts.take(places, mode="clip") * is_used

    return score


def by_degree(train: np.ndarray, entities: int) -> Scores:
    """Scores an answer by its count of training triples on that side of any relation."""
    degrees = [np.bincount(train[:, side.answer], minlength=entities) for side in Side]
    return lambda triples, side: degrees[side][triples[:, side.answer]]
