"""Where the model does well, and whether its probabilities hold."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stranse_jax.evaluation.metrics import Metrics
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import backtest, calibration
from stranse_jax.model.model import Model
from stranse_jax.model.names import readable
from stranse_jax.report import charts

MOST_RELATIONS = 1000
_MOST_TRIPLES = 5000
_CHECKED_RELATIONS = 30
_MOST_QUERIES, _MOST_SCORES = 4000, 500_000_000
_BINS = 10


def relations(model: Model, metrics: Metrics) -> list[tuple[str, Metrics]]:
    """The name and the figures of the relations with the most held-out triples, the largest first."""
    groups, words = metrics["by_relation"], model.graph.relations
    largest = sorted(groups, key=lambda label: -groups[label]["triples"])[:MOST_RELATIONS]
    names = readable(words, [words.id(label) for label in largest])
    return [(name, groups[label]) for name, label in zip(names, largest, strict=True)]


def suggestion_reliability(model: Model) -> dict[str, Any] | None:
    """The probabilities of suggestions against the share of them that test shows to be missing facts.

    The queries are a bounded sample of those that train answers. None without probabilities or test triples.
    """
    graph, rng = model.graph, np.random.default_rng(0)
    if not backtest.has_probabilities(model) or not len(graph.splits["test"]):
        return None
    test = Answers(graph.splits["test"], Side.TAIL, len(graph.entities))
    roles = [(relation, side) for relation in largest_relations(model, _CHECKED_RELATIONS) for side in Side]
    holders = [model.query_features.anchors(*role)[0] for role in roles]
    rate = min(_MOST_QUERIES, _MOST_SCORES / len(graph.entities)) / sum(map(len, holders))
    stated, hits = [], []
    for (relation, side), anchors in zip(roles, holders, strict=True):
        anchors = rng.permutation(anchors)[: math.ceil(rate * len(anchors))]
        answers, best = backtest.suggestions(model, relation, side, anchors)
        queries, triples, scores = backtest.listed(relation, side, anchors, answers, best)
        stated.append(backtest.probabilities(model, relation, side, anchors, queries, triples, scores, best))
        hits.append(test.has(triples))
    if not (count := sum(map(len, hits))):
        return None
    scaled = functools.partial(backtest.share_missing, graph)
    return {"chart": diagram(np.concatenate(stated), np.concatenate(hits), scaled), "suggestions": count}


def largest_relations(model: Model, most: int) -> list[int]:
    """Those with the most training triples, the largest first."""
    sizes = np.bincount(model.graph.train[:, RELATION])
    return np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))].tolist()


def reliability(model: Model) -> dict[str, Any] | None:
    """Probabilities in a mix of true and false test triples. None without a calibration, or such a mix."""
    if model.calibration is None:
        return None
    triples, truth, source = calibration.examples(model, "test")
    if truth.all() or not truth.any():
        return None
    sample = np.random.default_rng(0).permutation(len(truth))[:_MOST_TRIPLES]
    triples, truth = triples[sample], truth[sample]
    scores = model.predictor.score_triples(triples)
    stated = calibration.probabilities(model.calibration, triples[:, RELATION], scores)
    return {
        "chart": diagram(stated, truth),
        "source": source,
        "true": np.count_nonzero(truth),
        "false": np.count_nonzero(~truth),
    }


def diagram(
    stated: np.ndarray, truth: np.ndarray, scaled: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> charts.Chart:
    """A point for each tenth of the probabilities: their mean, and the share that is true, `scaled`."""
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
    _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    x, y = 100 * np.bincount(bins, stated) / sizes, 100 * scaled(np.bincount(bins, truth) / sizes)
    notes = [
        f"{size:,} triples at about {said:.0f}%: {found:.0f}% are true"
        for size, said, found in zip(sizes, x, y, strict=True)
    ]
    return charts.chart(x, y, notes, charts.ticks(0, 100), charts.ticks(0, 100))
