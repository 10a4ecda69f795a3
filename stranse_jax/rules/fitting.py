"""Fitting the reranker on slices of train, and judging it on validation triples."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from flax import traverse_util

from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import Ranks, sample
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import among
from stranse_jax.progress import log
from stranse_jax.rules import slices
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.examples import Examples, collect, joined
from stranse_jax.rules.features import FEATURES, SCORE
from stranse_jax.rules.learning import learn
from stranse_jax.rules.network import Network
from stranse_jax.rules.queries import Queries
from stranse_jax.rules.reranked import Reranked, rivals
from stranse_jax.rules.reranker import Reranker
from stranse_jax.rules.shortlists import Shortlister, Shortlists

LEAST_VALID = 100
"""With fewer validation triples, one cannot tell whether a reranker helps."""

_SLICE_SHARES = 0.09, 0.2
_SLICE_SIZES = 6000, 24_000
"""A larger slice leaves a graph that is less like train. Only a small graph exceeds the first share."""

_WANTED_FACTS = 72_000
_MOST_SLICES = 3
_MOST_JUDGED = 2000
_MOST_SCORES = 1_200_000_000
"""On a graph of many entities, slices and the judged triples shrink to about this many scores on a side."""

_LEAST_ANSWERED = 100
_MOST_ROWS = 1024
_EMBEDDING_WEIGHTS = (0.0, 0.15, 0.3, 0.6, 1.2)


def fit(
    fitted: Fitted, graph: Graph, embed: Callable[[Graph], Fitted], direct_links: bool = True
) -> Reranker | None:
    """A reranker for an embedding of the graph's train, or None unless validation shows that it helps.

    Args:
        embed: Trains a stand-in for `fitted` on another graph, which lacks a slice of train.
        direct_links: Whether features may show that train links a candidate to the anchor directly.
    """
    if len(graph.splits["valid"]) < LEAST_VALID:
        log.info("no reranker: it takes %d validation triples to tell whether one helps", LEAST_VALID)
        return None
    examples = _examples(graph, embed, direct_links)
    if np.count_nonzero(examples.true.any(axis=1)) < _LEAST_ANSWERED:
        log.info("no reranker: too few facts that were held out of train came onto a shortlist")
        return None
    arrays, ceiling = _learnt(examples, 2 * len(graph.relations))
    del examples
    about = {"features": list(FEATURES), "direct_links": direct_links, "ceiling": ceiling}
    book = RuleBook.of(graph)
    if not (verdict := _judged(Reranked(fitted, Reranker(arrays, about), book), graph)):
        return None
    return Reranker({**arrays, **book.arrays()}, {**about, **verdict})


def _examples(graph: Graph, embed: Callable[[Graph], Fitted], direct_links: bool) -> Examples:
    """From several slices, each with its own stand-in and its own rules."""
    train, entities = graph.train, len(graph.entities)
    wanted = min(_WANTED_FACTS, _MOST_SCORES // entities)
    usual, most = (math.ceil(share * len(train)) for share in _SLICE_SHARES)
    size = min(int(np.clip(usual, *_SLICE_SIZES)), most, wanted)
    count, parts = min(round(wanted / size), _MOST_SLICES), []
    for number in range(count):
        held = slices.held_out(train, graph.splits["valid"], entities, size, number)
        held = among(train, graph.mirrored(train[held])) if graph.undirected else held
        log.info(
            "reranker: learning from slice %d of %d, with %s facts", number + 1, count, f"{held.sum():,}"
        )
        rest = dataclasses.replace(
            graph, splits={"train": train[~held], "valid": NO_TRIPLES, "test": NO_TRIPLES}
        )
        if held.any():
            parts += collect(Shortlister(embed(rest), RuleBook.of(rest), direct_links), train[held], number)
    return joined(parts)


def _learnt(examples: Examples, types: int) -> tuple[dict[str, np.ndarray], float]:
    """The network's arrays, and the embedding's highest score. Rare types of query share row 0."""
    counts = np.bincount(examples.relations, minlength=types)
    frequent = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_ROWS - 1)]
    rows = np.zeros(types, np.int32)
    rows[frequent] = 1 + np.arange(len(frequent))
    some = examples.features[:: -(-len(examples.true) // 2000)].reshape(-1, len(FEATURES)).astype(np.float32)
    centre, spread = some.mean(axis=0), some.std(axis=0) + np.float32(0.02)
    network = Network(min(types + 1, _MOST_ROWS))
    params = learn(network, examples._replace(relations=rows[examples.relations]), centre, spread)
    arrays = traverse_util.flatten_dict({"network": params}, sep="/")
    return {**arrays, "centre": centre, "spread": spread, "rows": rows}, float(some[:, SCORE].max())


def _judged(model: Reranked, graph: Graph) -> dict[str, float] | None:
    """The embedding's best weight and the MRRs, if the lead over the embedding exceeds its standard error.

    The filter leaves the test triples out, so that they decide nothing.
    """
    entities, valid = len(graph.entities), graph.splits["valid"]
    triples = sample(valid, max(min(_MOST_JUDGED, _MOST_SCORES // (4 * entities)), LEAST_VALID))
    known = [Answers(np.concatenate([graph.train, valid]), side, entities) for side in Side]
    queries = Queries.of(model.book, triples)
    reciprocals = np.zeros((1 + len(_EMBEDDING_WEIGHTS), len(Side) * len(triples)))

    def judge(lists: Shortlists) -> None:
        logits = model.logits(lists)
        for number, weight in enumerate([None, *_EMBEDDING_WEIGHTS]):
            scores = lists.scores if weight is None else model.combined(lists, logits, weight)
            for positions, counts in rivals(lists, scores, queries, known[lists.side]):
                reciprocals[number, positions] = 1 / Ranks(*counts[1]).mean

    list(model.shortlister.map(judge, queries.types, queries.anchors))
    alone, *reranked = reciprocals.reshape(len(reciprocals), len(Side), -1).mean(axis=1)
    best = int(np.argmax(np.mean(reranked, axis=1)))
    lead = reranked[best] - alone
    helps = lead.mean() > lead.std() / math.sqrt(len(lead))
    figures = (
        f"validation MRR {reranked[best].mean():.4f}, against {alone.mean():.4f} for the embedding alone"
    )
    log.info(
        "%s: %s", "the reranker is used" if helps else "no reranker, since it does not clearly help", figures
    )
    mrrs = {"valid_mrr": float(reranked[best].mean()), "valid_mrr_alone": float(alone.mean())}
    return {"embedding_weight": _EMBEDDING_WEIGHTS[best], **mrrs} if helps else None
