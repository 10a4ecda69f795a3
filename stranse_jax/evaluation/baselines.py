"""What a model has to beat: chance, and answering with whatever is most common."""

from collections.abc import Sequence

import numpy as np

from stranse_jax.evaluation.metrics import HITS, Metrics, figures
from stranse_jax.evaluation.ranks import Candidates, Ranks
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION, find_distinct
from stranse_jax.tiling import groups

_RESAMPLES = 1000
_MOST_PARTS = 2000
LEAST_TRIPLES = 10
"""With fewer held-out triples than this, an interval would mean nothing."""


def chance(rivals: np.ndarray) -> dict[str, float]:
    """The expected figures when candidates come in random order.

    >>> chance(np.array([1]))
    {'mr': 1.5, 'mrr': 0.75, 'hits@1': 0.5, 'hits@3': 1.0, 'hits@10': 1.0}
    """
    size = rivals + 1
    harmonic = np.cumsum(1 / np.arange(1, size.max() + 1))
    hits = {f"hits@{k}": float(np.minimum(k / size, 1).mean()) for k in HITS}
    return {"mr": float((1 + rivals / 2).mean()), "mrr": float((harmonic[rivals] / size).mean()), **hits}


def popularity_ranks(
    train: np.ndarray, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates
) -> Ranks:
    """Filtered ranks when an entity scores its count of training triples on that side of the relation."""
    counts = np.zeros((3, len(triples), len(Side)), np.int64)
    bounds = np.searchsorted(train[:, RELATION], np.arange(triples[:, RELATION].max() + 2))
    uses = np.zeros(known[0].entities, np.int32)
    for relation, rows in groups(triples[:, RELATION]):
        for side in Side:
            used, times = np.unique(
                train[bounds[relation] : bounds[relation + 1], side.answer], return_counts=True
            )
            allowed, answers = candidates(relation, side), triples[rows, side.answer]
            queries, others = known[side].of(triples[rows, RELATION], triples[rows, side.anchor])
            rival = (others != answers.take(queries)) & _among(allowed, others)
            queries, others = queries[rival], others[rival]
            uses[used] = times
            truth, known_scores = uses[answers], uses.take(others)
            uses[used] = 0
            scores = np.sort(times[_among(allowed, used)])
            first, past = (np.searchsorted(scores, truth, end) for end in ("left", "right"))
            above, tied = len(scores) - past, np.where(truth > 0, past - first, len(allowed) - len(scores))
            own, lead = _among(allowed, answers), known_scores - truth.take(queries)
            left_out = queries[lead > 0], queries[lead == 0], queries
            counts[:, rows, side] = np.stack([above, tied - own, len(allowed) - own]) - [
                np.bincount(each, minlength=len(rows)) for each in left_out
            ]
    return Ranks(*counts)


def compare(model: Ranks, popularity: Ranks) -> Metrics:
    """The baselines' filtered figures, with 95% bootstrap intervals for the model's MRR and for its lead."""
    result: Metrics = {"chance": chance(model.rivals), "popularity": figures(popularity.mean)}
    if len(model.above) < LEAST_TRIPLES:
        return {**result, "mrr_interval": None, "lead_interval": None, "beats_popularity": False}
    ours, theirs = ((1 / ranks.mean).mean(axis=1) for ranks in (model, popularity))
    lead = _interval(ours - theirs)
    return {**result, "mrr_interval": _interval(ours), "lead_interval": lead, "beats_popularity": lead[0] > 0}


def _interval(values: np.ndarray) -> list[float]:
    """Resamples the triples or, when they are many, random equal parts of them, which comes to the same."""
    rng = np.random.default_rng(0)
    parts = rng.permutation(len(values)) % _MOST_PARTS
    sums, sizes = np.bincount(parts, values), np.bincount(parts)
    drawn = rng.integers(len(sums), size=(_RESAMPLES, len(sums)))
    return np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975]).tolist()


def _among(allowed: np.ndarray, entities: np.ndarray) -> np.ndarray:
    return find_distinct(allowed, entities)[1] if len(allowed) else np.zeros(len(entities), bool)
