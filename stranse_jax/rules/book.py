"""The index of train together with its path rules."""

import copy
import functools
from collections.abc import Iterable, Mapping

import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.parallel.cores import in_parallel
from stranse_jax.rules import index as indexing
from stranse_jax.rules.discovery import longest_path
from stranse_jax.rules.paths import PathRules, mine
from stranse_jax.rules.reranker import Reranker
from stranse_jax.rules.walks import Tree

_TREE = tuple(f"rule_{name}" for name in Tree._fields)
_STARTS, _COUNTS = "rule_starts", "rule_counts"


class RuleBook:
    """It knows the training triples and nothing else of the graph, so no held-out fact can move a score.

    Args:
        saved: What `arrays` gave. Without it, a type's rules are mined when they are first asked for.
    """

    def __init__(
        self, train: np.ndarray, entities: int, relations: int, saved: Mapping[str, np.ndarray] | None = None
    ) -> None:
        self.index = indexing.build(train, entities, relations)
        self._saved, self._mined = saved, dict[int, PathRules]()

    @classmethod
    def of(cls, graph: Graph, reranker: Reranker | None = None) -> "RuleBook":
        """The book of a graph's train, with the rules that a reranker has saved, if there is one."""
        return cls(
            graph.train, len(graph.entities), len(graph.relations), reranker.arrays if reranker else None
        )

    @functools.cached_property
    def trained(self) -> np.ndarray:
        """Whether train has each entity."""
        return self.index.degrees() > 0

    @functools.cached_property
    def _longest(self) -> int:
        return longest_path(self.index)

    def rules(self, link_type: int) -> PathRules:
        if link_type not in self._mined and self._saved and len(self.index.groups_of_type(link_type)):
            nodes = slice(*self._saved[_STARTS][link_type : link_type + 2])
            tree = Tree(*(self._saved[name][nodes].copy() for name in _TREE))
            return PathRules(tree, self._saved[_COUNTS][nodes])
        if link_type not in self._mined:
            self._mined[link_type] = mine(self.index, link_type, self._longest)
        return self._mined[link_type]

    def many(self, link_types: Iterable[int]) -> list[PathRules]:
        """`rules` for several types, on all cores."""
        return list(in_parallel(self.rules, list(link_types)))

    def recounted(self, reranker: Reranker, relations: Iterable[int]) -> Reranker:
        """The reranker with this book's rules, those of some relations mined anew from its facts."""
        types = [relation + way * self.index.relations for relation in relations for way in (0, 1)]
        mined = in_parallel(lambda link_type: mine(self.index, link_type, self._longest), types)
        book = copy.copy(self)
        book._mined = dict(zip(types, mined, strict=True))
        return Reranker({**reranker.arrays, **book.arrays()}, reranker.about)

    def arrays(self) -> dict[str, np.ndarray]:
        """The rules of all types, for saving."""
        trees, counts = zip(*self.many(range(2 * self.index.relations)), strict=True)
        columns = map(np.concatenate, zip(*trees, strict=True))
        starts = np.cumsum([0, *map(len, counts)])
        return {**dict(zip(_TREE, columns, strict=True)), _STARTS: starts, _COUNTS: np.concatenate(counts)}
