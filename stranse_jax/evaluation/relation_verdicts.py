"""For each relation, whether a model's top suggestions are held-out facts more often than popularity's."""

from collections.abc import Mapping

import numpy as np

from stranse_jax.evaluation import baselines, significance
from stranse_jax.evaluation.metrics import Metrics
from stranse_jax.evaluation.ranks import Ranks
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import RELATION, sort_distinct
from stranse_jax.tiling import groups

BETTER, NO_BETTER, UNCLEAR = "better", "no better", "too little data"
_TOPS = (1, 10)
_SMALL_LEAD = 0.03


def relation_verdicts(
    train: np.ndarray, held_out: np.ndarray, ranked: np.ndarray, model: Ranks, rivals: Mapping[str, Ranks]
) -> dict[int, Metrics]:
    """For each relation of the `ranked` triples, which are `held_out` or a sample of them:

    - "held_out": its number of held-out facts.
    - "queries": the (h, r, ?) and (?, r, t) that train or those facts answer. Each has a list of suggestions.
    - "model" and "popularity": how many held-out facts stand in the "top_1" and the "top_10" of those lists.
      From a sample, these are estimates.
    - "verdict": that of `verdict`.

    Args:
        model, rivals: The filtered ranks of the model, and of each baseline.
    """
    ours, theirs = baselines.reciprocal_ranks(model), baselines.baseline_reciprocal_ranks(rivals)
    compared = {"model": model.mean, "popularity": rivals["popularity"].mean}
    held_rows, found = dict(groups(held_out[:, RELATION])), {}
    bounds = np.searchsorted(train[:, RELATION], np.arange(ranked[:, RELATION].max() + 2))
    for relation, rows in groups(ranked[:, RELATION]):
        held = held_out[held_rows[relation]]
        facts = np.concatenate([train[bounds[relation] : bounds[relation + 1]], held])
        weight = len(held) / len(rows)
        found[relation] = {
            "held_out": len(held),
            "queries": sum(len(sort_distinct(facts[:, side.anchor].copy())) for side in Side),
            **{name: _hits(ranked[rows], ranks[rows], weight) for name, ranks in compared.items()},
            "verdict": verdict(ours[rows], {name: each[rows] for name, each in theirs.items()}),
        }
    return found


def verdict(ours: np.ndarray, theirs: Mapping[str, np.ndarray]) -> str:
    """Judges reciprocal ranks against each baseline's.

    `BETTER` is a clear lead over all of them. `NO_BETTER` is no lead over one of them, or one that is surely
    small. Anything else is `UNCLEAR`.
    """
    if len(ours) < significance.LEAST_TRIPLES:
        return UNCLEAR
    unclear = [lead for each in theirs.values() if not (lead := baselines.lead(ours, each))["is_clear"]]
    if not unclear:
        return BETTER
    return NO_BETTER if any(x["mrr"] <= 0 or x["interval"][1] < _SMALL_LEAD for x in unclear) else UNCLEAR


def _hits(triples: np.ndarray, ranks: np.ndarray, weight: float) -> dict[str, int]:
    """A filtered rank leaves out the query's other held-out answers, which do take places in a list.

    Args:
        weight: How many held-out facts each of the triples stands for.
    """
    places = []
    for side in Side:
        order = np.lexsort([ranks[:, side], triples[:, side.anchor]])
        anchors = triples[order, side.anchor]
        places.append(
            ranks[order, side] + weight * (np.arange(len(order)) - np.searchsorted(anchors, anchors))
        )
    return {f"top_{top}": round(weight * np.count_nonzero(np.concatenate(places) <= top)) for top in _TOPS}
