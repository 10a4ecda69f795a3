"""Learning from validation triples what a model's scores mean. Of test, only the size is used.

The back-test asks queries as users do, most of which have nothing missing, and notes which suggestions are
validation facts. Work is bounded by sampling: queries that valid answers at a high rate, and the others at a
rate that follows how much they can be expected to lack. Each is weighted by the inverse of its rate.
"""

import collections
from typing import Any, NamedTuple

import jax
import numpy as np

from stranse_jax import tiling
from stranse_jax.evaluation import baselines, relation_verdicts
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.arrow import take
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import additive, backtest, calibration
from stranse_jax.model.backtest import Backtest
from stranse_jax.model.model import Model
from stranse_jax.model.verdict import relation_summary
from stranse_jax.parallel.cores import in_parallel
from stranse_jax.progress import log, progress

_SCORES = 100_000_000
_LEAST_QUERIES, _MOST_QUERIES = 2000, 10_000
_QUERIES_PER_RELATION = 24
_POOL = 200_000
_LEAST_JUDGED = 20


class _Queries(NamedTuple):
    """Sampled queries of one relation and side. Each stands for `weights` of them."""

    relation: int
    side: Side
    anchors: np.ndarray
    weights: np.ndarray


def calibrated(model: Model, test_size: int) -> Model:
    """The model with its `calibration` and its `backtest`.

    Args:
        test_size: The number of test triples. The model's graph need not have them.
    """
    graph = model.graph
    valid = graph.splits["valid"][graph.seen_in_train(graph.splits["valid"])]
    if not len(valid):
        return model.annotated(calibration=None, backtest=Backtest(relation_verdicts.UNCLEAR, {}))
    held_out = len(graph.splits["valid"]) + test_size
    budget = int(np.clip(_SCORES // len(model.trained_entities), _LEAST_QUERIES, _MOST_QUERIES))
    verdict, relations = _verdicts(model, valid, budget // 2)
    log.info("%s", relation_summary(graph.relations, relations))
    if (platt := calibration.calibrate(model)) is None:
        return model.annotated(calibration=None, backtest=Backtest(verdict, relations))
    curves = _fit(model, valid, _sample(model, valid, budget), len(graph.splits["valid"]) / held_out)
    shift = np.log(backtest.odds_factor(len(graph.train), held_out))
    return model.annotated(calibration=platt, backtest=Backtest(verdict, relations, *curves, float(shift)))


def _verdicts(model: Model, valid: np.ndarray, budget: int) -> tuple[str, dict[str, Any]]:
    """The verdict over all relations and that on each, from about `budget` triples."""
    rng, graph, trained = np.random.default_rng(0), model.graph, model.trained_entities
    each = [rng.permutation(rows) for _, rows in tiling.groups(valid[:, RELATION])]
    each = sorted(each, key=len, reverse=True)[: budget // _LEAST_JUDGED]
    rate = budget / len(valid)
    ranked = valid[np.concatenate([rows[: max(round(rate * len(rows)), _LEAST_JUDGED)] for rows in each])]
    known = [Answers(np.concatenate([graph.train, valid]), side, len(graph.entities)) for side in Side]
    is_whole = len(trained) == len(graph.entities)
    ranks = model.predictor.rank(ranked, known, None if is_whole else lambda *_: trained)["filtered"]
    rivals = baselines.rank(graph.train, ranked, known, lambda *_: trained)
    found = relation_verdicts.relation_verdicts(graph.train, valid, ranked, ranks, rivals)
    overall = relation_verdicts.verdict(
        baselines.reciprocal_ranks(ranks), baselines.baseline_reciprocal_ranks(rivals)
    )
    return overall, {graph.relations.labels[relation].as_py(): x for relation, x in found.items()}


def _sample(model: Model, valid: np.ndarray, budget: int) -> list[_Queries]:
    """About `budget` queries, half of them with an answer in valid."""
    rng, sizes = np.random.default_rng(0), np.bincount(model.graph.train[:, RELATION])
    # Each relation has a cost of its own, so of very many only some are drawn, large ones more often.
    relations = np.flatnonzero(sizes)
    order = np.argsort(rng.exponential(size=len(relations)) / sizes[relations])
    relations = np.sort(relations[order[: budget // _QUERIES_PER_RELATION]]).tolist()
    rows: dict[int, Any] = collections.defaultdict(list, tiling.groups(valid[:, RELATION]))
    roles = [(relation, side) for relation in relations for side in Side]
    answered = [np.unique(valid[rows[relation], side.anchor]) for relation, side in roles]
    others = [
        _pool(model, *role, skipped, _POOL // len(roles), rng)
        for role, skipped in zip(roles, answered, strict=True)
    ]
    needs = [x.weights * np.exp(model.query_features.of(*x[:3])["expected"] / 2) for x in others]

    count = sum(map(len, answered))
    rate = min(budget / 2 / max(count, 1), 1)
    scale = (budget - rate * count) / max(sum(map(np.sum, needs)), 1)
    found = []
    for sure, pool, need in zip(answered, others, needs, strict=True):
        rates = np.r_[np.full(len(sure), rate), np.minimum(scale * need, 1)]
        drawn = rng.random(len(rates)) < rates
        weights = rate * np.r_[np.ones(len(sure)), pool.weights] / rates
        found.append(pool._replace(anchors=np.r_[sure, pool.anchors][drawn], weights=weights[drawn]))
    return [queries for queries in found if len(queries.anchors)]


def _pool(
    model: Model, relation: int, side: Side, skipped: np.ndarray, most: int, rng: np.random.Generator
) -> _Queries:
    """Up to `most` anchors that train answers for this relation and side, and as many that it does not."""
    holders = model.query_features.anchors(relation, side)[0]
    anchors, weights = [], []
    for among, left_out in (holders, skipped), (model.trained_entities, np.r_[skipped, holders]):
        drawn = among[np.sort(rng.choice(len(among), min(most, len(among)), replace=False))]
        anchors.append(drawn[~np.isin(drawn, left_out)])
        weights.append(np.full(len(anchors[-1]), len(among) / len(drawn)))
    return _Queries(relation, side, np.concatenate(anchors), np.concatenate(weights))


def _fit(
    model: Model, valid: np.ndarray, sample: list[_Queries], observed: float
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """`Backtest.suggestion` and `Backtest.query`. Valid has the share `observed` of the held-out facts."""
    relations = sorted({queries.relation for queries in sample})
    facts, parts = Answers(valid, Side.TAIL, len(model.graph.entities)), []
    with progress("back-testing", sum(len(queries.anchors) for queries in sample), "queries") as bar:
        found = in_parallel(lambda x: _examples(model, x, facts, relations.index(x.relation)), sample)
        for queries, part in zip(sample, found, strict=True):
            parts.append(part)
            bar.update(len(queries.anchors))
    examples, places = jax.tree.map(lambda *columns: np.concatenate(columns), *parts)
    if not len(places):
        return None, None

    def fit(rows: additive.Examples) -> dict[str, Any]:
        # One more relation, which has no examples, gets what holds for any that the sample lacks.
        curves, by_group = additive.fit(rows, backtest.GROUPS * (len(relations) + 1), observed)
        *own, usual = by_group.reshape(-1, backtest.GROUPS, 2).tolist()
        labels = take(model.graph.relations.labels, np.array(relations)).to_pylist()
        return {"curves": curves, "relations": dict(zip(labels, own, strict=True)), "usual": usual}

    return fit(examples), fit(examples._replace(rising={}).take(places == 0))


def _examples(
    model: Model, asked: _Queries, facts: Answers, number: int
) -> tuple[additive.Examples, np.ndarray]:
    """The suggestions for some queries, and their places in lists. `number` stands for the relation."""
    relation, side, anchors, weights = asked
    answers, best = backtest.suggestions(model, relation, side, anchors)
    queries, triples, scores = backtest.listed(relation, side, anchors, answers, best)
    marks = backtest.landmarks(best)[queries] if backtest.reads_lists(model) else None
    others = {name: x[queries] for name, x in model.query_features.of(relation, side, anchors).items()}
    groups = backtest.GROUPS * number + backtest.groups(others)
    rising = backtest.score_features(scores.astype(float), marks)
    places = np.arange(len(queries)) - np.searchsorted(queries, queries)
    return additive.Examples(rising, others, groups, facts.has(triples), weights[queries]), places
