"""Shortlists for many queries: the embedding's scores and the rules' features, a tile at a time."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np

from stranse_jax import tiling
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.scores import score_rows
from stranse_jax.graph.answers import Side
from stranse_jax.parallel.cores import in_parallel
from stranse_jax.rules import features
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.profiles import profile_of
from stranse_jax.rules.similarity import unit_vectors

TILE = 16
"""Every tile is padded to this many queries, so a query's score never depends on those asked with it."""

_QUERIES_PER_TASK = 512


class Shortlists(NamedTuple):
    """A tile of queries of one type.

    Attributes:
        rows: Their positions among the queries that were asked.
        scores: [queries, entities], the embedding's.
        candidates: [queries, SHORTLIST], with −1 past a list's end. None is a known answer in train.
        features: [queries, SHORTLIST, FEATURES].
    """

    link_type: int
    relation: int
    side: Side
    rows: np.ndarray
    anchors: np.ndarray
    scores: np.ndarray
    candidates: np.ndarray
    features: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Shortlister:
    """An embedding and the rules of the triples that it was trained on.

    Attributes:
        direct_links: Whether features may show that train links a candidate to the anchor directly.
    """

    fitted: Fitted
    book: RuleBook
    direct_links: bool = True

    def map[Result](
        self,
        use: Callable[[Shortlists], Result],
        types: np.ndarray,
        anchors: np.ndarray,
        pool: Callable[[int], np.ndarray] | None = None,
    ) -> Iterator[Result]:
        """What `use` makes of each tile of these queries. It runs on all cores.

        Args:
            pool: For a type, the entities that may be shortlisted. One that train lacks never is.
        """

        def run(task: tuple[int, np.ndarray]) -> list[Result]:
            link_type, rows = task
            return list(map(use, self._tiles(link_type, rows, anchors[rows], pool and pool(link_type))))

        tasks = [
            (link_type, rows[start : start + _QUERIES_PER_TASK])
            for link_type, rows in tiling.groups(types)
            for start in range(0, len(rows), _QUERIES_PER_TASK)
        ]
        for results in in_parallel(run, tasks):
            yield from results

    @functools.cached_property
    def _embedding(self) -> Fitted:
        """With parameters that no call has to copy to the device."""
        return self.fitted.having(jax.device_put(self.fitted.params))

    @functools.cached_property
    def _vectors(self) -> np.ndarray:
        return unit_vectors(np.asarray(self.fitted.params["entity"][self.fitted.scorer.main]))

    def _tiles(
        self, link_type: int, rows: np.ndarray, anchors: np.ndarray, allowed: np.ndarray | None
    ) -> Iterator[Shortlists]:
        index, rules = self.book.index, self.book.rules(link_type)
        profile, in_pool = profile_of(index, link_type), self.book.trained
        if allowed is not None:
            in_pool = in_pool & (np.bincount(allowed, minlength=index.entities) > 0)
        pool = np.flatnonzero(in_pool).astype(np.int32)
        confidences, unused = rules.confidences(self.direct_links), pool[profile.spans[pool, 2] == 0]
        asked = features.Asked(
            profile, rules.tree, confidences, pool, in_pool, unused, self._vectors, self.direct_links
        )
        scratch = features.Scratch.of(index, rules.tree)
        relation, side = index.query_of(link_type)
        for some, scores in score_rows(self._embedding, relation, side, anchors, TILE):
            described = features.describe(index, asked, anchors[some], scores, scratch)
            yield Shortlists(link_type, relation, side, rows[some], anchors[some], scores, *described)
