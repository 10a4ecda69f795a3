"""A few of the model's answers, to held-out questions and to open ones."""

from typing import Any

import numpy as np

from stranse_jax import tiling
from stranse_jax.graph.answers import Side
from stranse_jax.graph.arrow import take
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import candidates
from stranse_jax.model.model import Model
from stranse_jax.model.names import readable

_QUESTIONS = 6
_ANSWERS = 3
_RELATIONS = 4
_MOST_HEADS = 100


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
    """The best unknown triples of the largest relations, for a bounded sample of their heads.

    They carry no probability: the calibration is for an even mix of true and false, and would flatter them.
    """
    sizes = np.bincount(model.graph.train[:, RELATION])
    largest = np.argsort(-sizes, kind="stable")[: min(_RELATIONS, np.count_nonzero(sizes))]
    return [fact for relation in largest.tolist() for fact in _missing(model, relation)]


def _missing(model: Model, relation: int) -> list[dict[str, Any]]:
    graph = model.graph
    heads = np.random.default_rng(0).permutation(candidates.seen(graph)(relation, Side.HEAD))[:_MOST_HEADS]
    allowed = {"head": take(graph.entities.labels, heads).to_pylist(), "tail": "seen"}
    label, facts = graph.relations.labels[relation].as_py(), []
    for row in model.predict(relation=label, top=_ANSWERS, candidates=allowed):
        head, tail = (graph.entities.id(row[role]) for role in ("head", "tail"))
        known = model.known[Side.TAIL].of(np.array([relation]), np.array([head]))[1]
        context = {"known": readable(graph.entities, known[:_ANSWERS]), "more": len(known[_ANSWERS:])}
        facts.append({**_named(model, head, relation, tail), "score": row["score"], **context})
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
