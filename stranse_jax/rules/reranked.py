"""An embedding that answers through the reranker.

Each operation works out the same row of scores for a query, so they agree exactly.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from jax import Array

from stranse_jax.errors import UserError
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import Candidates, Ranks
from stranse_jax.evaluation.scores import Hidden
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.parallel import compiling
from stranse_jax.progress import progress
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.features import FEATURES, GAP, SCORE
from stranse_jax.rules.network import Network
from stranse_jax.rules.queries import Queries
from stranse_jax.rules.reranker import KNOWN, LOWEST, Reranker
from stranse_jax.rules.shortlists import TILE, Shortlister, Shortlists

_KNOWN_RANGE = 8.0
_WORTH_SORTING = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Reranked:
    """A `Predictor`. A query's training facts come first, then its shortlist, then the rest as the embedding
    orders them. A shortlisted candidate's score is the logit that it is a missing fact."""

    fitted: Fitted
    reranker: Reranker
    book: RuleBook

    def __post_init__(self) -> None:
        if tuple(self.reranker.about["features"]) != FEATURES:
            raise UserError("the model's reranker is from another version of stranse_jax; train it again")

    def rank(
        self, triples: np.ndarray, known: Sequence[Answers], candidates: Candidates | None = None
    ) -> dict[str, Ranks]:
        """The "raw" ranks of the triples, and the "filtered" ones, where `known` answers are no rivals."""
        queries, index = Queries.of(self.book, triples), self.book.index
        counts = np.zeros((2, 3, len(Side) * len(triples)), np.int64)
        pool = (lambda link_type: candidates(*index.query_of(link_type))) if candidates else None

        def count(lists: Shortlists) -> None:
            scores, allowed = self.scores(lists), pool(lists.link_type) if pool else None
            for position, found in rivals(lists, scores, queries, known[lists.side], allowed):
                counts[:, :, position] = found

        self._run("ranking", count, queries.types, queries.anchors, pool)
        raw, filtered = counts.reshape(2, 3, len(Side), -1).swapaxes(2, 3)
        return {"raw": Ranks(*raw), "filtered": Ranks(*filtered)}

    def score_triples(self, triples: np.ndarray, side: Side = Side.TAIL) -> np.ndarray:
        """The score of each triple, as an answer to the query for this side of it."""
        queries, found = Queries.of(self.book, triples, [side]), np.empty(len(triples), np.float32)

        def look_up(lists: Shortlists) -> None:
            for places, scores in zip(map(queries.places, lists.rows), self.scores(lists), strict=True):
                found[queries.positions[places]] = scores[queries.answers[places]]

        self._run("scoring", look_up, queries.types, queries.anchors)
        return found

    def best_answers(
        self, relation: int, side: Side, anchors: np.ndarray, candidates: np.ndarray, hidden: Hidden, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """[anchors, min(top, candidates)]: entities, best first, and their scores. −inf fills a short row."""
        top = min(top, len(candidates))
        entities, best = np.zeros((len(anchors), top), np.int32), np.zeros((len(anchors), top), np.float32)

        def pick(lists: Shortlists) -> None:
            scores = self.scores(lists)
            scores[hidden(lists.anchors)] = -np.inf
            for row, own in zip(lists.rows, scores, strict=True):
                own = own.take(candidates)
                kept = np.flatnonzero(own >= np.partition(own, -top)[-top])
                kept = kept[np.argsort(-own[kept], kind="stable")[:top]]
                entities[row], best[row] = candidates[kept], own[kept]

        if top:
            types = np.full(len(anchors), self.book.index.type_of(relation, side))
            list(self.shortlister.map(pick, types, anchors, lambda link_type: candidates))
        return entities, best

    @functools.cached_property
    def shortlister(self) -> Shortlister:
        return Shortlister(self.fitted, self.book, self.reranker.about["direct_links"])

    def logits(self, lists: Shortlists) -> np.ndarray:
        """[queries, SHORTLIST], from the network alone."""
        features, count = lists.features, len(lists.features)
        if count < TILE:
            features = np.pad(features, [(0, TILE - count), (0, 0), (0, 0)])
        row = self.reranker.arrays["rows"][lists.link_type]
        return np.asarray(_logits(*self._network, features, np.full(TILE, row, np.int32)))[:count]

    def scores(self, lists: Shortlists) -> np.ndarray:
        """[queries, entities]: the final scores."""
        return self.combined(lists, self.logits(lists), self.reranker.about["embedding_weight"])

    def combined(self, lists: Shortlists, logits: np.ndarray, embedding_weight: float) -> np.ndarray:
        """The same, from these logits and with this much of the embedding's score added to them."""
        spread, ceiling = self.reranker.arrays["spread"], np.float32(self.reranker.about["ceiling"])
        known = self.book.index.answers(lists.anchors, lists.link_type)
        scores = lists.scores - ceiling
        scores /= spread[SCORE]
        of_known, scores[known] = scores[known], 0
        scores -= scores.max(axis=1, keepdims=True, initial=0) - np.float32(LOWEST - 1e-3)
        scores[known] = KNOWN + _KNOWN_RANGE * (1 + np.tanh(of_known / _KNOWN_RANGE))
        logits = logits + np.float32(embedding_weight) * lists.features[..., GAP] / spread[GAP]
        # Logits below the floor are squeezed in above it, and keep their order.
        logits = np.where(logits > LOWEST + 4, logits, LOWEST + 16 / np.maximum(LOWEST + 8 - logits, 4))
        queries, slots = np.nonzero(lists.candidates >= 0)
        scores[queries, lists.candidates[queries, slots]] = np.minimum(logits[queries, slots], KNOWN - 1)
        return scores

    @functools.cached_property
    def _network(self) -> tuple[Network, Any]:
        arrays = self.reranker.arrays
        used = {name: x for name, x in arrays.items() if name.startswith(("network/", "centre", "spread"))}
        network = Network(len(arrays["network/relation/embedding"]))
        return network, jax.device_put(traverse_util.unflatten_dict(used, "/"))

    def _run(
        self,
        task: str,
        use: Callable[[Shortlists], None],
        types: np.ndarray,
        anchors: np.ndarray,
        pool: Callable[[int], np.ndarray] | None = None,
    ) -> None:
        def counted(lists: Shortlists) -> int:
            use(lists)
            return len(lists.rows)

        with progress(task, len(types), "queries") as bar:
            for done in self.shortlister.map(counted, types, anchors, pool):
                bar.update(done)


def rivals(
    lists: Shortlists, scores: np.ndarray, queries: Queries, known: Answers, allowed: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each query of a tile: its triples' positions, and [2, 3, triples] with the candidates above the
    answer, tied with it and in all, first raw and then without the `known` answers."""
    is_allowed = (
        np.ones(scores.shape[1], bool) if allowed is None else np.bincount(allowed, None, scores.shape[1]) > 0
    )
    owners, others = known.of(np.full(len(scores), lists.relation), lists.anchors)
    owners, others = owners[is_allowed[others]], others[is_allowed[others]]
    by_query = np.split(others, np.searchsorted(owners, np.arange(1, len(scores))))
    for places, row, filtered in zip(map(queries.places, lists.rows), scores, by_query, strict=True):
        answers = queries.answers[places]
        raw = _standing(row if allowed is None else row[allowed], row[answers], is_allowed[answers])
        is_known = np.searchsorted(filtered, answers, "right") > np.searchsorted(filtered, answers)
        yield (
            queries.positions[places],
            np.stack([raw, raw - _standing(row[filtered], row[answers], is_known)]),
        )


def _standing(scores: np.ndarray, own: np.ndarray, is_among: np.ndarray) -> np.ndarray:
    """[3, own]: how many other scores are above each of `own`, equal to it, and there at all."""
    if len(own) > _WORTH_SORTING:
        scores = np.sort(scores)
        above, not_below = (len(scores) - np.searchsorted(scores, own, end) for end in ("right", "left"))
    else:
        above, not_below = np.array(
            [(np.count_nonzero(scores > x), np.count_nonzero(scores >= x)) for x in own]
        ).T
    return np.stack([above, not_below - above - is_among, len(scores) - is_among.astype(int)])


@functools.partial(compiling.jit, options=compiling.ONE_THREAD, static_argnums=0)
@compiling.highest_precision
def _logits(network: Network, arrays: Any, features: Array, rows: Array) -> Any:
    features = (features - arrays["centre"]) / arrays["spread"]
    return network.apply({"params": arrays["network"]}, features, features.max(axis=1), rows)
