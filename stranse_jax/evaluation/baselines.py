"""What a model has to beat: chance, and answering with whatever is most common."""

from collections.abc import Mapping, Sequence

import numpy as np

from stranse_jax.evaluation import significance
from stranse_jax.evaluation.metrics import HITS, Metrics, figures
from stranse_jax.evaluation.ranks import Candidates, Ranks
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION, find_distinct, pair_keys
from stranse_jax.tiling import groups

CONFIDENCE = 0.99
"""That of the intervals on which a verdict rests."""

_MARGIN = 0.05


def chance(rivals: np.ndarray) -> dict[str, float]:
    """The expected figures when candidates come in random order.

    >>> chance(np.array([1]))
    {'mr': 1.5, 'mrr': 0.75, 'hits@1': 0.5, 'hits@3': 1.0, 'hits@10': 1.0}
    """
    hits = {f"hits@{k}": float(np.minimum(k / (rivals + 1), 1).mean()) for k in HITS}
    return {"mr": float((1 + rivals / 2).mean()), "mrr": float(_by_chance(rivals).mean()), **hits}


def rank(
    train: np.ndarray, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates
) -> dict[str, Ranks]:
    """The filtered ranks of the triples by "popularity" and by "degree"."""
    arguments = (train, triples, known, candidates)
    return {"popularity": popularity_ranks(*arguments), "degree": degree_ranks(*arguments)}


def popularity_ranks(
    train: np.ndarray, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates
) -> Ranks:
    """Filtered ranks when an entity scores its count of training triples on that side of the relation."""
    counts = np.zeros((3, len(triples), len(Side)), np.int64)
    bounds = np.searchsorted(train[:, RELATION], np.arange(triples[:, RELATION].max() + 2))
    uses = np.zeros(known[0].entities, np.int32)
    for relation, rows in groups(triples[:, RELATION]):
        facts = train[bounds[relation] : bounds[relation + 1]]
        for side in Side:
            used, times = np.unique(facts[:, side.answer], return_counts=True)
            allowed = candidates(relation, side)
            uses[used] = times
            ordered = np.sort(times[_among(allowed, used)])
            counts[:, rows, side] = _count_rivals(triples[rows], known[side], allowed, uses, ordered)
            uses[used] = 0
    return Ranks(*counts)


def degree_ranks(
    train: np.ndarray, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates
) -> Ranks:
    """Filtered ranks when an entity scores its count of training triples on that side of any relation.

    Where relations are small and a few entities are in most triples, this is far stronger than popularity.
    """
    counts = np.zeros((3, len(triples), len(Side)), np.int64)
    for side in Side:
        uses, sorted_for = np.bincount(train[:, side.answer], minlength=known[side].entities), None
        for relation, rows in groups(triples[:, RELATION]):
            if (allowed := candidates(relation, side)) is not sorted_for:
                ordered, sorted_for = np.sort(uses[allowed[uses[allowed] > 0]]), allowed
            counts[:, rows, side] = _count_rivals(triples[rows], known[side], allowed, uses, ordered)
    return Ranks(*counts)


def compare(model: Ranks, popularity: Ranks, **others: Ranks) -> Metrics:
    """The baselines' filtered figures, the model's lead over each, and whether it clearly beats them all."""
    rivals = {"popularity": popularity, **others}
    result: Metrics = {
        "chance": chance(model.rivals),
        **{name: figures(x.mean) for name, x in rivals.items()},
    }
    if len(model.above) < significance.LEAST_TRIPLES:
        nothing = dict.fromkeys(["mrr_interval", "lead_interval", "leads"])
        return {**result, **nothing, "beats_popularity": False, "beats_baselines": False}
    ours, theirs = reciprocal_ranks(model), baseline_reciprocal_ranks(rivals)
    over_popularity = significance.bootstrap_interval(ours - theirs["popularity"])
    leads = {name: lead(ours, each) for name, each in theirs.items()}
    return {
        **result,
        "mrr_interval": significance.bootstrap_interval(ours),
        "lead_interval": over_popularity,
        "leads": leads,
        "beats_popularity": over_popularity[0] > 0,
        "beats_baselines": all(each["is_clear"] for each in leads.values()),
    }


def reciprocal_ranks(ranks: Ranks) -> np.ndarray:
    """For each triple, the mean of 1 / rank over its two queries."""
    return (1 / ranks.mean).mean(axis=1)


def baseline_reciprocal_ranks(baselines: Mapping[str, Ranks]) -> dict[str, np.ndarray]:
    """`reciprocal_ranks` for each baseline, and their expectation by "chance"."""
    by_chance = _by_chance(baselines["popularity"].rivals).mean(axis=1)
    return {"chance": by_chance, **{name: reciprocal_ranks(each) for name, each in baselines.items()}}


def lead(ours: np.ndarray, theirs: np.ndarray) -> Metrics:
    """The lead in "mrr" of reciprocal ranks over a baseline's, its "interval", and whether it "is_clear".

    It is clear if the whole interval lies above a twentieth of the baseline's MRR, or of its distance
    from 1. On many triples, a model can be certainly better by an amount that nobody would notice.
    """
    interval = significance.t_interval(ours - theirs, CONFIDENCE)
    least = _MARGIN * min(theirs.mean(), 1 - theirs.mean())
    return {"mrr": float(np.mean(ours - theirs)), "interval": interval, "is_clear": bool(interval[0] > least)}


def _by_chance(rivals: np.ndarray) -> np.ndarray:
    """The expected reciprocal rank among so many rivals."""
    return np.cumsum(1 / np.arange(1, rivals.max() + 2))[rivals] / (rivals + 1)


def _count_rivals(
    triples: np.ndarray, known: Answers, allowed: np.ndarray, scores: np.ndarray, ordered: np.ndarray
) -> np.ndarray:
    """[3, triples]: the filtered rivals above each answer, tied with it, and in all, for one relation.

    Triples that share a query share its known answers, so memory is linear in the graph.

    Args:
        allowed: The candidates.
        scores: A whole number of 0 or more for each entity.
        ordered: The candidates' scores that are above 0, ascending.
    """
    side, answers = known.side, triples[:, known.side.answer]
    truth = scores[answers]
    first, past = (np.searchsorted(ordered, truth, end) for end in ("left", "right"))
    tied = np.where(truth > 0, past - first, len(allowed) - len(ordered))

    anchors, query = np.unique(triples[:, side.anchor], return_inverse=True)
    queries, others = known.of(np.full(len(anchors), triples[0, RELATION]), anchors)
    is_candidate = _among(allowed, others)
    size = int(max(ordered.max(initial=0), truth.max())) + 1
    keys = np.sort(pair_keys(queries[is_candidate], scores[others[is_candidate]], size))
    start, level, higher, stop = (
        np.searchsorted(keys, pair_keys(query, score, size)) for score in (0, truth, truth + 1, size)
    )
    # An answer is no rival of its own. If it is known, it is left out with the other known ones.
    itself = _among(allowed, answers) & ~known.has(triples)
    return np.stack(
        [
            len(ordered) - past - (stop - higher),
            tied - (higher - level) - itself,
            len(allowed) - (stop - start) - itself,
        ]
    )


def _among(allowed: np.ndarray, entities: np.ndarray) -> np.ndarray:
    return find_distinct(allowed, entities)[1] if len(allowed) else np.zeros(len(entities), bool)
