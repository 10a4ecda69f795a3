"""Questions to a model, by label. Each answer is a dict, and the best comes first."""

import dataclasses
from typing import Any

import numpy as np

from stranse_jax import tiling
from stranse_jax.errors import UserError
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.ranks import Candidates
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.read import read_queries
from stranse_jax.model import candidates as candidate_sets
from stranse_jax.model import labels
from stranse_jax.model.trained import Trained
from stranse_jax.progress import progress

Answer = dict[str, Any]
_ANSWERS_AT_ONCE = 1 << 14


def predict(
    model: Trained,
    head: str | None = None,
    relation: str | None = None,
    tail: str | None = None,
    *,
    top: int = 10,
    include_known: bool = False,
    candidates: Any = None,
    types: Any = None,
    encoding: str = "utf-8",
) -> list[Answer]:
    """The most plausible triples that complete a query.

    Give two of head, relation and tail for the third, or a relation alone for its most likely missing facts.
    The known facts of every split are left out unless `include_known`. So are entities that train lacks, and
    the query's own entity unless the relation has loops. `candidates` and `types` narrow the entities, as
    `candidates.choose` describes.
    """
    given = [head, relation, tail]
    whole_relation = head is None and tail is None and relation is not None
    if given.count(None) != 1 and not whole_relation:
        raise UserError("a query needs two of head, relation and tail, or a relation alone")
    query = np.array([-1 if x is None else labels.trained_id(model, i, x) for i, x in enumerate(given)])
    search = _Search(
        model, top, include_known, candidate_sets.choose(model.graph, candidates, types, encoding)
    )
    found = search.missing(int(query[RELATION])) if whole_relation else search.answer(query[None])[0]
    return _answers(model, *found)


def predict_many(
    model: Trained,
    queries: Any,
    *,
    top: int = 10,
    include_known: bool = False,
    candidates: Any = None,
    types: Any = None,
    **reading: Any,
) -> list[Answer]:
    """`predict` for a file or table of triples, in each of which one cell is empty or `?`.

    Answers carry the number of their `query`, from 1. A query without answers has one row, with a `note`.
    """
    table = read_queries(queries, **reading)
    encoding = ReadOptions(**reading).encoding
    ids, notes = labels.resolve(model, table)
    usable = np.flatnonzero(notes == "")
    search = _Search(
        model, top, include_known, candidate_sets.choose(model.graph, candidates, types, encoding)
    )
    found = dict(zip(usable.tolist(), search.answer(ids[usable]), strict=True))
    blank = dict.fromkeys(["rank", *labels.describe(model.graph, ids[:0]), "score", "known"])
    rows = []
    for index, query in enumerate(table.to_pylist()):
        answers = [{**row, "note": None} for row in _answers(model, *found[index])] if index in found else []
        unanswered = {**blank, **query, "note": notes[index] or "no candidate is left"}
        rows += [{"query": index + 1, **row} for row in answers or [unanswered]]
    return rows


def neighbours(model: Trained, entity: str, *, top: int = 10) -> list[Answer]:
    """The entities whose vectors are nearest to this one's, by cosine similarity."""
    own, vectors = labels.trained_id(model, HEAD, entity), model.entity_vectors()
    if not vectors.any():
        raise UserError(f"{model.description['name']} has no vectors for entities, and so no neighbours")
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    similarity = vectors @ vectors[own] / np.maximum(lengths * lengths[own], np.finfo(np.float32).tiny)
    others = np.flatnonzero(model.is_trained["entity"] & (np.arange(len(vectors)) != own))
    nearest = others[np.argsort(-similarity[others], kind="stable")[: _positive(top)]]
    described = labels.texts(model.graph.entities, "entity", nearest)
    return labels.ranked_rows({**described, "similarity": similarity[nearest]})


def _answers(model: Trained, triples: np.ndarray, scores: np.ndarray) -> list[Answer]:
    known = model.known[Side.TAIL].has(triples)
    return labels.ranked_rows({**labels.describe(model.graph, triples), "score": scores, "known": known})


def _positive(top: int) -> int:
    if top < 1:
        raise UserError(f"top must be 1 or more, not {top}")
    return top


@dataclasses.dataclass(frozen=True)
class _Search:
    """Finds the best triples for queries of ids, in which −1 stands for the open place."""

    model: Trained
    top: int
    include_known: bool
    candidates: Candidates

    def __post_init__(self) -> None:
        _positive(self.top)

    def answer(self, queries: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The triples and scores for each query."""
        found = {}
        with progress("predicting", len(queries), "queries") as bar:
            for row in np.flatnonzero(queries[:, RELATION] < 0).tolist():
                found[row] = self._relations(queries[row])
                bar.update()
            for side in Side:
                asked = np.flatnonzero(queries[:, side.answer] < 0)
                for relation, rows in tiling.groups(queries[asked, RELATION]):
                    triples, scores = self._entities(relation, side, queries[asked[rows], side.anchor])
                    found.update(zip(asked[rows].tolist(), map(self._best, triples, scores), strict=True))
                    bar.update(len(rows))
        return [found[row] for row in range(len(queries))]

    def missing(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """The best triples of a relation, over all heads."""
        heads = self._allowed(relation, Side.HEAD)
        best = np.empty((0, 3), np.int32), np.empty(0, np.float32)
        with progress("predicting", len(heads), "heads") as bar:
            for some in blocks.split(heads, max(_ANSWERS_AT_ONCE // self.top, 1)):
                triples, scores = self._entities(relation, Side.TAIL, some)
                best = self._best(np.vstack([best[0], *triples]), np.append(best[1], scores))
                bar.update(len(some))
        return best

    def _entities(self, relation: int, side: Side, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def hidden(anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = anchors[: 0 if self.model.has_loops[relation] else None]
            asked = anchors[: 0 if self.include_known else None]
            rows, known = self.model.known[side].of(np.full(len(asked), relation), asked)
            false = self.model.known_false[side].of(np.full(len(anchors), relation), anchors)
            return np.r_[rows, false[0], np.arange(len(own))], np.r_[known, false[1], own]

        model, allowed = self.model, self._allowed(relation, side)
        answers, scores = model.predictor.best_answers(relation, side, anchors, allowed, hidden, self.top)
        triples = np.full((*answers.shape, len(ROLES)), relation, np.int32)
        triples[..., side.anchor], triples[..., side.answer] = anchors[:, None], answers
        return triples, scores

    def _relations(self, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        allowed = self.model.is_trained["relation"] & (self.model.has_loops | (query[HEAD] != query[TAIL]))
        triples = np.tile(query, (allowed.sum(), 1))
        triples[:, RELATION] = np.flatnonzero(allowed)
        triples = triples[~self.model.known_false[Side.TAIL].has(triples)]
        if not self.include_known:
            triples = triples[~self.model.known[Side.TAIL].has(triples)]
        return self._best(triples, self.model.predictor.score_triples(triples))

    def _allowed(self, relation: int, side: Side) -> np.ndarray:
        ids = self.candidates(relation, side)
        return ids[self.model.is_trained["entity"][ids]]

    def _best(self, triples: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(-scores, kind="stable")[: min(self.top, np.count_nonzero(scores > -np.inf))]
        return triples[order], scores[order]
