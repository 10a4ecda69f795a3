"""Keeping the test split away from all that is chosen or fitted.

Hiding its triples is not enough. A label that only test has would still be drawn as a negative, be ranked in
validation, and move every id and every setting that depends on the graph's size. So a model is made on a
graph from which test has left no trace, and is then widened to the whole vocabulary:

    seen = WithoutTest.of(graph)
    model = seen.widen(fit_anything(seen.graph))
"""

import dataclasses

import numpy as np

from stranse_jax.evidence import weights
from stranse_jax.graph.arrow import take
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.relabel import translated
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model import widening
from stranse_jax.model.model import Model


@dataclasses.dataclass(frozen=True, eq=False)
class WithoutTest:
    """A graph, and the part of it that a model may learn from.

    Attributes:
        whole: The graph with all its splits.
        graph: Its true and false triples of train and valid, with only the labels that those use.
        entities, relations: For each id of `graph`, the id in `whole`. They ascend.
    """

    whole: Graph
    graph: Graph
    entities: np.ndarray
    relations: np.ndarray

    @classmethod
    def of(cls, whole: Graph) -> "WithoutTest":
        splits = {**whole.splits, "test": NO_TRIPLES}
        false = {split: triples for split, triples in whole.false.items() if split != "test"}
        has_entity, has_relation = np.zeros(len(whole.entities), bool), np.zeros(len(whole.relations), bool)
        for triples in *splits.values(), *false.values():
            has_entity[triples[:, HEAD]] = has_entity[triples[:, TAIL]] = True
            has_relation[triples[:, RELATION]] = True
        entities, relations = np.flatnonzero(has_entity), np.flatnonzero(has_relation)
        if not (has_entity.all() and has_relation.all()):
            ids = np.cumsum(has_entity) - 1, np.cumsum(has_relation) - 1
            splits, false = ({k: translated(x, *ids) for k, x in parts.items()} for parts in (splits, false))
        words = _subset(whole.entities, entities), _subset(whole.relations, relations)
        graph = Graph(*words, splits, false, whole.undirected)
        return cls(whole, graph, entities, relations)

    @property
    def hides_labels(self) -> bool:
        """Whether `whole` has labels that `graph` lacks."""
        return (len(self.entities), len(self.relations)) != (
            len(self.whole.entities),
            len(self.whole.relations),
        )

    def widen(self, model: Model) -> Model:
        """A model of `graph` as a model of `whole`."""
        if not self.hides_labels:
            return dataclasses.replace(model, graph=self.whole)
        return widening.renumbered(model, self.whole, self.entities, self.relations)

    def narrow(self, kind: str, name: str, table: np.ndarray) -> np.ndarray:
        """A table that training holds for `whole`, as it would hold it for `graph`.

        Args:
            kind, name: Those of the parameter. The table may also be the optimiser's state for it, and may
                have the rows of inverse relations below those of the relations.
        """
        entities, relations = len(self.whole.entities), len(self.whole.relations)
        if kind == "entity":
            return table[self.entities] if len(table) == entities else table
        if kind == "shared" or len(table) not in (relations, 2 * relations):
            return table
        types = widening.link_types(self.relations, relations)
        table = table[self.relations if len(table) == relations else types[:-1]]
        if name in weights.NODES.values() and table.shape[1:] == (entities,):
            return table[:, self.entities]
        if name == weights.LINKS and table.shape[1:] == (weights.link_columns(relations),):
            return table[:, types[: weights.link_columns(len(self.relations))] % table.shape[1]]
        return table


def _subset(vocabulary: Vocabulary, ids: np.ndarray) -> Vocabulary:
    if len(ids) == len(vocabulary):
        return vocabulary
    names = None if vocabulary.names is None else take(vocabulary.names, ids)
    return Vocabulary(vocabulary.kind, take(vocabulary.labels, ids), names)
