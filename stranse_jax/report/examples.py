"""A few of the model's answers, to held-out questions and to open ones."""

import collections
from typing import Any

import numpy as np

from stranse_jax import tiling
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION
from stranse_jax.model import backtest, candidates
from stranse_jax.model.model import Model
from stranse_jax.model.names import readable, shorten
from stranse_jax.model.search import Search
from stranse_jax.report.quality import largest_relations

_QUESTIONS = 6
_ANSWERS = 3
_RELATIONS = 4
_MOST_HEADS = 100
_RELATIONS_WITH_RULES, _RULES = 100, 3
_LONGEST_SENTENCE = 360


def questions(model: Model, split: str) -> list[dict[str, Any]]:
    """A seeded choice of held-out triples, each with its tail's filtered rank and the best tails.

    Every relation gives one before any gives a second.
    """
    rng = np.random.default_rng(0)
    triples = rng.permutation(model.graph.splits[split])
    turns = np.empty(len(triples), int)
    for _, rows in tiling.groups(triples[:, RELATION]):
        turns[rows] = np.arange(len(rows))
    triples = triples[np.argsort(turns, kind="stable")[:_QUESTIONS]]
    ranks = model.predictor.rank(triples, model.known)["filtered"].mean[:, Side.TAIL]
    return [
        {**_named(model, *triple), "rank": place, "answers": _best_tails(model, *triple)}
        for triple, place in zip(triples.tolist(), ranks.tolist(), strict=True)
    ]


def new_facts(model: Model) -> list[dict[str, Any]]:
    """The best unknown triples of the largest relations, for a bounded sample of their heads."""
    return [fact for relation in largest_relations(model, _RELATIONS) for fact in _missing(model, relation)]


def best_rules(model: Model) -> list[tuple[str, list[dict[str, Any]]]]:
    """The name and the best rules of each of the largest relations that has any."""
    words, largest = model.graph.relations, largest_relations(model, _RELATIONS_WITH_RULES)
    by_label = collections.defaultdict(list)
    for rule in model.explainer.best_rules(largest, _RULES).to_pylist():
        by_label[rule["relation"]].append({**rule, "rule": shorten(rule["rule"], _LONGEST_SENTENCE)})
    return [(readable(words, [words.id(label)])[0], rules) for label, rules in by_label.items()]


def _missing(model: Model, relation: int) -> list[dict[str, Any]]:
    graph, seen = model.graph, candidates.seen(model.graph)
    heads = np.sort(np.random.default_rng(0).permutation(seen(relation, Side.HEAD))[:_MOST_HEADS])
    allowed = [heads, seen(relation, Side.TAIL)]
    found = Search(model, _ANSWERS, False, lambda _, side: allowed[side], 0).whole_relation(relation)
    facts = []
    for triple, score, probability, why in zip(*found, model.explainer.why(found.triples), strict=True):
        known = model.known[Side.TAIL].of(triple[[RELATION]], triple[[HEAD]])[1]
        facts.append(
            {
                **_named(model, *triple),
                "score": score,
                "probability": probability if backtest.has_probabilities(model) else None,
                "why": shorten(why, _LONGEST_SENTENCE),
                "known": readable(graph.entities, known[:_ANSWERS]),
                "more": len(known[_ANSWERS:]),
            }
        )
    return facts


def _best_tails(model: Model, head: int, relation: int, tail: int) -> list[tuple[str, bool]]:
    """Each one's name, and whether it is the true tail. Other known tails are left out, as in its rank."""

    def other_tails(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, known = model.known[Side.TAIL].of(np.array([relation]), heads)
        return rows[known != tail], known[known != tail]

    everyone = candidates.choose(model.graph)(relation, Side.TAIL)
    ids, scores = model.predictor.best_answers(
        relation, Side.TAIL, np.array([head]), everyone, other_tails, _ANSWERS
    )
    ids = ids[scores > -np.inf]
    return list(zip(readable(model.graph.entities, ids), (ids == tail).tolist(), strict=True))


def _named(model: Model, head: int, relation: int, tail: int) -> dict[str, str]:
    names = readable(model.graph.entities, [head, tail]) + readable(model.graph.relations, [relation])
    return dict(zip(("head", "tail", "relation"), names, strict=True))
