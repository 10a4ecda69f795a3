"""Where the model does well, and whether its probabilities hold."""

from typing import Any

import numpy as np

from stranse_jax.evaluation.metrics import Metrics
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import calibration
from stranse_jax.model.model import Model
from stranse_jax.model.names import readable
from stranse_jax.report import charts

MOST_RELATIONS = 1000
_MOST_TRIPLES = 50_000
_BINS = 10


def relations(model: Model, metrics: Metrics) -> list[tuple[str, Metrics]]:
    """The name and the figures of the relations with the most held-out triples, the largest first."""
    groups, words = metrics["by_relation"], model.graph.relations
    largest = sorted(groups, key=lambda label: -groups[label]["triples"])[:MOST_RELATIONS]
    names = readable(words, [words.id(label) for label in largest])
    return [(name, groups[label]) for name, label in zip(names, largest, strict=True)]


def reliability(model: Model) -> dict[str, Any] | None:
    """Stated probabilities against the truth. None without a calibration, or test triples of both kinds."""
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


def diagram(stated: np.ndarray, truth: np.ndarray) -> charts.Chart:
    """A point for each tenth of the probabilities: their mean, and the share of triples that is true."""
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
    _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    x, y = (100 * np.bincount(bins, values) / sizes for values in (stated, truth))
    notes = [
        f"{size:,} triples at about {said:.0f}%: {found:.0f}% are true"
        for size, said, found in zip(sizes, x, y, strict=True)
    ]
    return charts.chart(x, y, notes, charts.ticks(0, 100), charts.ticks(0, 100))
