"""Questions to a model, by label. Each answer is a dict, and the best comes first."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.evaluation.relation_verdicts import BETTER, NO_BETTER
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.read import read_queries
from stranse_jax.model import backtest, calibration, labels
from stranse_jax.model import candidates as candidate_sets
from stranse_jax.model.names import readable
from stranse_jax.model.search import NOTHING, Found, Search, check_top, joined
from stranse_jax.progress import log

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

Answer = dict[str, Any]
_MOST_NAMED = 5


def predict(
    model: Model,
    head: str | None = None,
    relation: str | None = None,
    tail: str | None = None,
    *,
    top: int = 10,
    min_probability: float = 0.0,
    include_known: bool = False,
    why: bool = True,
    candidates: Any = None,
    types: Any = None,
    encoding: str = "utf-8",
) -> list[Answer]:
    """The most plausible triples that complete a query.

    Give two of head, relation and tail for the third, a relation alone for its most likely missing facts, or
    nothing for those of the whole graph. Triples marked false are never given. Nor are entities that train
    lacks, or the query's own entity unless the relation has loops.

    Args:
        top: The most answers to give.
        min_probability: Leaves out the answers whose probability is lower.
        include_known: Keeps the known facts of every split among the answers.
        why: Gives each answer its best reason, which takes most of the time for very long lists.
        candidates, types: Narrow the entities, as `candidates.choose` describes.
        encoding: That of the files of candidates and types.
    """
    given = [head, relation, tail]
    if given.count(None) != 1 and (head is not None or tail is not None):
        raise UserError("a query needs two of head, relation and tail, a relation alone, or none of them")
    query = np.array([-1 if x is None else labels.trained_id(model, i, x) for i, x in enumerate(given)])
    if given.count(None) == len(given) and not backtest.has_probabilities(model):
        raise UserError(
            f"give a relation: the whole graph's list needs probabilities, and {no_probabilities(model)}"
        )
    search = _search(model, top, min_probability, include_known, candidates, types, encoding)
    if given.count(None) == 1:
        [found] = search.answer(query[None])
    else:
        found = search.whole_graph() if relation is None else search.whole_relation(int(query[RELATION]))
    return labels.ranked_rows(_columns(model, found, why))


def predict_many(
    model: Model,
    queries: Any,
    *,
    top: int = 10,
    min_probability: float = 0.0,
    include_known: bool = False,
    why: bool = True,
    candidates: Any = None,
    types: Any = None,
    **reading: Any,
) -> list[Answer]:
    """`predict` for a file or table of triples, in each of which one cell is empty or `?`.

    Answers carry the number of their `query`, from 1. A query without answers has one row, with a `note`.
    `reading` takes the fields of `ReadOptions`.
    """
    table = read_queries(queries, **reading)
    ids, notes = labels.resolve(model, table)
    usable = np.flatnonzero(notes == "")
    encoding = ReadOptions(**reading).encoding
    search = _search(model, top, min_probability, include_known, candidates, types, encoding)
    found = dict(zip(usable.tolist(), search.answer(ids[usable]), strict=True))
    columns = _columns(model, joined(list(found.values())), why)
    answers, blank = iter(labels.ranked_rows(columns)), dict.fromkeys(["rank", *columns])
    empty = "no answer reaches min_probability" if min_probability else "no candidate is left"
    rows = []
    for index, query in enumerate(table.to_pylist()):
        count = len(found.get(index, NOTHING).triples)
        own = [{**next(answers), "rank": rank + 1, "note": None} for rank in range(count)]
        rows += [
            {"query": index + 1, **row} for row in own or [{**blank, **query, "note": notes[index] or empty}]
        ]
    return rows


def neighbours(model: Model, entity: str, *, top: int = 10) -> list[Answer]:
    """The entities whose vectors are nearest to this one's, by cosine similarity."""
    check_top(top)
    own, vectors = labels.trained_id(model, HEAD, entity), model.entity_vectors()
    if not vectors.any():
        raise UserError(f"{model.description['name']} has no vectors for entities, and so no neighbours")
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    similarity = vectors @ vectors[own] / np.maximum(lengths * lengths[own], np.finfo(np.float32).tiny)
    others = np.flatnonzero(model.is_trained["entity"] & (np.arange(len(vectors)) != own))
    nearest = others[np.argsort(-similarity[others], kind="stable")[:top]]
    described = labels.texts(model.graph.entities, "entity", nearest)
    return labels.ranked_rows({**described, "similarity": similarity[nearest]})


def _search(
    model: Model,
    top: int,
    min_probability: float,
    include_known: bool,
    candidates: Any,
    types: Any,
    encoding: str,
) -> Search:
    is_limited = candidates is not None or types is not None
    allowed = candidate_sets.choose(model.graph, candidates, types, encoding) if is_limited else None
    search = Search(model, top, include_known, allowed, min_probability)
    if not backtest.has_probabilities(model):
        if min_probability:
            raise UserError(f"min_probability needs probabilities, and {no_probabilities(model)}")
        log.warning("the answers have no probability: %s", no_probabilities(model))
    return search


def no_probabilities(model: Model) -> str:
    """Why a model has none."""
    return backtest.ABSENT if model.calibration else calibration.TOO_FEW


def _columns(model: Model, found: Found, why: bool) -> dict[str, Any]:
    warn_of_weak_relations(model, np.unique(found.triples[:, RELATION]))
    return {
        **labels.describe(model.graph, found.triples),
        "score": found.scores,
        "known": model.known[Side.TAIL].has(found.triples),
        "probability": found.probabilities
        if backtest.has_probabilities(model)
        else np.full(len(found.scores), None),
        **({"why": np.array(model.explainer.why(found.triples), object)} if why else {}),
    }


def warn_of_weak_relations(model: Model, relations: np.ndarray) -> None:
    """A relation with too little data of its own is judged as the whole model is."""
    if not (tested := model.backtest):
        return
    words, weak = model.graph.relations, []
    for relation in relations.tolist():
        verdict = tested.relations.get(words.labels[relation].as_py(), {}).get("verdict")
        if verdict == NO_BETTER or (verdict != BETTER and tested.verdict == NO_BETTER):
            weak.append(relation)
    if weak:
        named = ", ".join(map(repr, readable(words, weak[:_MOST_NAMED])))
        more = f" and {len(weak) - _MOST_NAMED:,} more" if weak[_MOST_NAMED:] else ""
        log.warning("on %s%s, the model was no better than popularity on validation facts", named, more)
