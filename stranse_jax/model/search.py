"""Finding the best triples for queries of ids, in which −1 stands for the open place."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stranse_jax import tiling
from stranse_jax.errors import UserError
from stranse_jax.evaluation.ranks import Candidates
from stranse_jax.evaluation.scores import Hidden
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, pack
from stranse_jax.model import backtest
from stranse_jax.progress import log, progress

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

_ANSWERS_AT_ONCE = 1 << 16
_WHOLE_GRAPH_SCORES = 500_000_000
_LEAST_QUERIES, _MOST_QUERIES = 1000, 50_000
_MOST_WEIGHED = 5_000_000


class Found(NamedTuple):
    """Triples with their scores and their probabilities, which are 0 if the model has none."""

    triples: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray

    def take(self, rows: np.ndarray) -> Found:
        return Found(*(column[rows] for column in self))


NOTHING = Found(np.empty((0, 3), np.int32), np.empty(0, np.float32), np.empty(0))


def check_top(top: int) -> None:
    """Refuses a list without places."""
    if top < 1:
        raise UserError(f"top must be 1 or more, not {top}")


def joined(parts: list[Found]) -> Found:
    return Found(*map(np.concatenate, zip(NOTHING, *parts, strict=True)))


@dataclasses.dataclass(frozen=True)
class Search:
    """The options of `predict`. Every list is sorted by probability, and then by score.

    Attributes:
        candidates: None for all entities.
    """

    model: Model
    top: int
    include_known: bool
    candidates: Candidates | None
    min_probability: float

    def __post_init__(self) -> None:
        check_top(self.top)
        if not 0 <= self.min_probability <= 1:
            raise UserError(f"min_probability must lie between 0 and 1, not {self.min_probability}")

    def answer(self, queries: np.ndarray) -> list[Found]:
        """The best triples for each query with one open place."""
        found = dict.fromkeys(range(len(queries)), NOTHING)
        with progress("predicting", len(queries), "queries") as bar:
            for rows, (numbers, triples) in self._batches(queries):
                found.update(
                    {rows[query]: self._best(triples.take(own)) for query, own in tiling.groups(numbers)}
                )
                bar.update(len(rows))
        return list(found.values())

    def whole_relation(self, relation: int) -> Found:
        """The best triples of a relation, over all heads."""
        return self._over({relation: self._allowed(relation, Side.HEAD)})

    def whole_graph(self) -> Found:
        """The best triples of any relation. Of many queries, it asks those likeliest to lack an answer."""
        model, rng = self.model, np.random.default_rng(0)
        relations = np.flatnonzero(model.is_trained["relation"]).tolist()
        most = int(np.clip(_WHOLE_GRAPH_SCORES // len(model.trained_entities), _LEAST_QUERIES, _MOST_QUERIES))
        heads, promises, total = {}, {}, 0
        for relation in relations:
            allowed, weighed = self._allowed(relation, Side.HEAD), _MOST_WEIGHED // len(relations)
            total += len(allowed)
            if len(allowed) > weighed:
                holders = np.intersect1d(model.query_features.anchors(relation, Side.TAIL)[0], allowed)
                allowed = np.union1d(holders, rng.choice(allowed, weighed))
            heads[relation], promises[relation] = allowed, backtest.promise(model, relation, allowed)
        if total > most:
            log.info("asking the %s of %s queries likeliest to lack an answer", f"{most:,}", f"{total:,}")
        is_asked = np.zeros(sum(map(len, heads.values())), bool)
        is_asked[np.argsort(-np.concatenate(list(promises.values())), kind="stable")[:most]] = True
        masks = np.split(is_asked, np.cumsum(list(map(len, heads.values())))[:-1])
        return self._over(
            {relation: heads[relation][x] for relation, x in zip(relations, masks, strict=True)}
        )

    def _over(self, heads: dict[int, np.ndarray]) -> Found:
        best = NOTHING
        with progress("predicting", sum(map(len, heads.values())), "heads") as bar:
            for relation, anchors in heads.items():
                for some in _pieces(anchors, self.top + backtest.LIST):
                    best = self._best(joined([best, self._entities(relation, Side.TAIL, some)[1]]))
                    bar.update(len(some))
        return best

    def _batches(self, queries: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, Found]]]:
        """The rows of queries that are answered together, and their triples, each with its query's place."""
        for rows in _pieces(np.flatnonzero(queries[:, RELATION] < 0), len(self.model.graph.relations)):
            yield rows, self._relations(queries[rows])
        for side in Side:
            asked = np.flatnonzero(queries[:, side.answer] < 0)
            for relation, own in tiling.groups(queries[asked, RELATION]):
                for rows in _pieces(asked[own], self.top + backtest.LIST):
                    yield rows, self._entities(relation, side, queries[rows, side.anchor])

    def _relations(self, pairs: np.ndarray) -> tuple[np.ndarray, Found]:
        model, is_loop = self.model, pairs[:, [HEAD]] == pairs[:, [TAIL]]
        queries, relations = np.nonzero(model.is_trained["relation"] & (model.has_loops | ~is_loop))
        triples = pairs[queries].astype(np.int32)
        triples[:, RELATION] = relations
        kept = self._is_offered(triples)
        queries, triples = queries[kept], triples[kept]
        scores = model.predictor.score_triples(triples)
        if not backtest.has_probabilities(model):
            return queries, Found(triples, scores, np.zeros(len(scores)))
        return queries, Found(triples, scores, backtest.of_triples(model, triples, scores))

    def _entities(self, relation: int, side: Side, anchors: np.ndarray) -> tuple[np.ndarray, Found]:
        """At least the `top` answers of each query, if it has so many, each with its anchor's position."""
        model, is_open = self.model, np.ones(len(anchors), bool)
        answers, scores, best = np.zeros((len(anchors), 0), np.int32), np.zeros((len(anchors), 0)), None
        if backtest.has_probabilities(model) and self._lists_suffice(relation):
            # A probability needs its query's list of suggestions, which seldom lacks any of the answers.
            answers, best = backtest.suggestions(model, relation, side, anchors, self.top + backtest.LIST)
            queries, triples, _ = backtest.listed(relation, side, anchors, answers, best)
            offered = np.bincount(queries[self._is_offered(triples)], minlength=len(anchors))
            is_open = (offered < self.top) & (best[:, -1] > -np.inf)
            scores = np.where(is_open[:, None], -np.inf, best)
        parts = [backtest.listed(relation, side, anchors, answers, scores)]
        if is_open.any() and len(allowed := self._allowed(relation, side)):
            rows, hidden = np.flatnonzero(is_open), self._hiding(relation, side)
            lists = model.predictor.best_answers(relation, side, anchors[rows], allowed, hidden, self.top)
            queries, triples, scores = backtest.listed(relation, side, anchors[rows], *lists)
            parts.append((rows[queries], triples, scores))
        queries, triples, scores = map(np.concatenate, zip(*parts, strict=True))
        chances = np.zeros(len(scores))
        if backtest.has_probabilities(model):
            chances = backtest.probabilities(model, relation, side, anchors, queries, triples, scores, best)
        kept = self._is_offered(triples)
        return queries[kept], Found(triples, scores.astype(np.float32), chances).take(kept)

    def _lists_suffice(self, relation: int) -> bool:
        """Whether `backtest.suggestions`, which knows train alone, hides nothing that should be offered."""
        facts = self.model.query_features.facts(relation)
        has_same_loops = self.model.has_loops[relation] == (facts[:, HEAD] == facts[:, TAIL]).any()
        return self.candidates is None and not self.include_known and has_same_loops

    def _is_offered(self, triples: np.ndarray) -> np.ndarray:
        is_known = not self.include_known and self.model.known[Side.TAIL].has(triples)
        return ~(self.model.known_false[Side.TAIL].has(triples) | is_known)

    def _hiding(self, relation: int, side: Side) -> Hidden:
        model = self.model
        left_out = [model.known_false[side], *([] if self.include_known else [model.known[side]])]

        def hidden(anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pairs = [each.of(np.full(len(anchors), relation), anchors) for each in left_out]
            if not model.has_loops[relation]:
                pairs.append((np.arange(len(anchors)), anchors))
            rows, entities = map(np.concatenate, zip(*pairs, strict=True))
            return rows, entities

        return hidden

    def _allowed(self, relation: int, side: Side) -> np.ndarray:
        if self.candidates is None:
            return self.model.trained_entities
        ids = self.candidates(relation, side)
        return ids[self.model.is_trained["entity"][ids]]

    def _best(self, found: Found) -> Found:
        found = found.take(found.probabilities >= self.min_probability)
        order, graph = np.lexsort([-found.scores, -found.probabilities]), self.model.graph
        if graph.undirected:  # A fact is offered once, in its likelier direction.
            facts = pack(*graph.one_way(found.triples[order]).T)
            order = order[np.sort(np.unique(facts, return_index=True)[1])]
        return found.take(order[: self.top])


def _pieces(queries: np.ndarray, answers: int) -> Iterator[np.ndarray]:
    """The queries in pieces of bounded memory, if each has so many answers."""
    size = max(_ANSWERS_AT_ONCE // answers, 1)
    return (queries[start : start + size] for start in range(0, len(queries), size))
