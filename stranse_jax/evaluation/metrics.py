"""Figures from ranks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stranse_jax.evaluation.ranks import Ranks
from stranse_jax.graph import statistics
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.tiling import groups

Metrics = dict[str, Any]
HITS = (1, 3, 10)


def figures(ranks: np.ndarray) -> dict[str, float]:
    """Mean rank, mean reciprocal rank, and the share of ranks up to 1, 3 and 10.

    >>> figures(np.array([1, 4]))
    {'mr': 2.5, 'mrr': 0.625, 'hits@1': 0.5, 'hits@3': 0.5, 'hits@10': 1.0}
    """
    hits = {f"hits@{k}": float(np.count_nonzero(ranks <= k) / ranks.size) for k in HITS}
    return {"mr": float(ranks.mean()), "mrr": float((1 / ranks).mean()), **hits}


def summarise(ranks: Mapping[str, Ranks], triples: np.ndarray, graph: Graph) -> Metrics:
    """All figures for some ranked triples. A group without triples has its count and nothing else."""
    mean = {protocol: each.mean for protocol, each in ranks.items()}
    relations = triples[:, RELATION]
    categories = statistics.categories(graph)[relations]
    metrics = _group(mean, slice(None))
    for protocol, each in ranks.items():
        metrics[protocol]["adjusted_mr"] = float(each.mean.mean() / (1 + each.rivals / 2).mean())
    return {
        **metrics,
        "optimistic": {protocol: figures(1 + each.above) for protocol, each in ranks.items()},
        "pessimistic": {protocol: figures(1 + each.above + each.tied) for protocol, each in ranks.items()},
        "seen_in_train": _group(mean, graph.seen_in_train(triples)),
        "by_category": {name: _group(mean, categories == i) for i, name in enumerate(statistics.CATEGORIES)},
        "by_relation": {
            graph.relations.labels[relation].as_py(): _group(mean, rows)
            for relation, rows in groups(relations)
        },
    }


def group_figures(ranks: Mapping[str, Ranks]) -> Metrics:
    """The number of "triples", and their figures under each protocol, overall and "by_side"."""
    return _group({protocol: each.mean for protocol, each in ranks.items()}, slice(None))


def _group(ranks: Mapping[str, np.ndarray], rows: Any) -> Metrics:
    ranks = {protocol: each[rows] for protocol, each in ranks.items()}
    if not (count := len(ranks["raw"])):
        return {"triples": 0}
    return {
        "triples": count,
        **{protocol: figures(each) for protocol, each in ranks.items()},
        "by_side": {
            side.name.lower(): {protocol: figures(each[:, side]) for protocol, each in ranks.items()}
            for side in Side
        },
    }
