"""Keeping the test split away from all that is chosen or fitted.

Hiding its triples is not enough. A label that only test has would still be drawn as a negative, be ranked in
validation, and move every id and every setting that depends on the graph's size. So a model is made on a
graph from which test has left no trace, and is then widened to the whole vocabulary:

    seen = WithoutTest.of(graph)
    model = seen.widen(fit_anything(seen.graph))
"""

import dataclasses
from collections.abc import Mapping

import jax
import numpy as np

from stranse_jax.evidence import weights
from stranse_jax.graph.arrow import take
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.relabel import translated
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model.calibration import Calibration
from stranse_jax.model.model import Model
from stranse_jax.scorers.base import Param
from stranse_jax.scorers.reciprocal import join_inverses, split_inverses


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
        graph = Graph(_subset(whole.entities, entities), _subset(whole.relations, relations), splits, false)
        return cls(whole, graph, entities, relations)

    @property
    def hides_labels(self) -> bool:
        """Whether `whole` has labels that `graph` lacks."""
        return (len(self.entities), len(self.relations)) != (
            len(self.whole.entities),
            len(self.whole.relations),
        )

    def widen(self, model: Model) -> Model:
        """A model of `graph` as a model of `whole`. Its rows, and its scores between them, stay as they are.

        A hidden relation gets starting values. A hidden entity is a rival in every ranking, and at zero it
        would be near to every query of a distance model. So it gets a trained row, shuffled.
        """
        if not self.hides_labels:
            return dataclasses.replace(model, graph=self.whole)
        declared = model.scorer.params
        params = split_inverses(jax.device_get(model.params), bool(model.description.get("reciprocal")))
        rng = np.random.default_rng(0)
        hidden = len(self.whole.entities) - len(self.entities)
        donors = rng.choice(np.flatnonzero(self.graph.trained_entities()), hidden)
        for name, table in params["entity"].items():
            rows = _shuffled(table[donors], declared["entity"][name], rng)
            params["entity"][name] = _spread(table, self.entities, rows)
        for kind in params.keys() & {"relation", "inverse"}:
            for name, table in params[kind].items():
                rows = _fresh(declared["relation"][name], len(self.whole.relations) - len(self.relations))
                params[kind][name] = self._wide_evidence(name, _spread(table, self.relations, rows))
        calibration = model.calibration and self._wide_calibration(model.calibration)
        reranker = model.reranker and model.reranker.renumbered(self._link_types())
        return dataclasses.replace(
            model, params=join_inverses(params), graph=self.whole, calibration=calibration, reranker=reranker
        )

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
        table = table[self.relations if len(table) == relations else self._link_types()[:-1]]
        if name in weights.NODES.values() and table.shape[1:] == (entities,):
            return table[:, self.entities]
        if name == weights.LINKS and table.shape[1:] == (weights.link_columns(relations),):
            return table[:, self._link_types()[: weights.link_columns(len(self.relations))] % table.shape[1]]
        return table

    def _link_types(self) -> np.ndarray:
        """For each type of link in `graph`, its number in `whole`: relations, inverses, then no step."""
        count = len(self.whole.relations)
        return np.r_[self.relations, count + self.relations, 2 * count]

    def _wide_evidence(self, name: str, table: np.ndarray) -> np.ndarray:
        """Graph evidence has ids in its columns, or in its values, as well as in its rows."""
        if name in weights.NODES.values():
            wide = np.repeat(table.min(axis=1, keepdims=True), len(self.whole.entities), axis=1)
            wide[:, self.entities] = table
            return wide
        if name == weights.LINKS:
            # Where thousands of types share the columns, the commonest is written last, and keeps its weight.
            counts = np.bincount(self.graph.train[:, RELATION], minlength=len(self.relations))
            types = np.argsort(np.tile(counts, 2), kind="stable")
            wide = np.zeros((len(table), weights.link_columns(len(table))), table.dtype)
            wide[:, self._link_types()[types] % wide.shape[1]] = table[:, types % table.shape[1]]
            return wide
        if name == weights.PATH_STEPS:
            return self._link_types()[table.astype(int)].astype(table.dtype)
        return table

    def _wide_calibration(self, calibration: Calibration) -> Calibration:
        """The relations' offsets add up to zero, so their mean intercept is that of one without examples."""
        hidden = np.full(len(self.whole.relations) - len(self.relations), np.mean(calibration.intercepts))
        lists: Mapping[str, np.ndarray] = {"intercepts": hidden, "thresholds": -hidden / calibration.slope}
        wide = {x: _spread(np.array(getattr(calibration, x)), self.relations, lists[x]) for x in lists}
        return dataclasses.replace(
            calibration, intercepts=wide["intercepts"].tolist(), thresholds=wide["thresholds"].tolist()
        )


def _subset(vocabulary: Vocabulary, ids: np.ndarray) -> Vocabulary:
    if len(ids) == len(vocabulary):
        return vocabulary
    names = None if vocabulary.names is None else take(vocabulary.names, ids)
    return Vocabulary(vocabulary.kind, take(vocabulary.labels, ids), names)


def _spread(table: np.ndarray, ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A table with the rows of `table` at the ascending `ids`, and those of `others` between them."""
    is_other = np.ones(len(table) + len(others), bool)
    is_other[ids] = False
    wide = np.empty((len(is_other), *table.shape[1:]), table.dtype)
    wide[ids], wide[is_other] = table, others
    return wide


def _shuffled(rows: np.ndarray, param: Param, rng: np.random.Generator) -> np.ndarray:
    if not rows.size:
        return rows
    mixed = rng.permuted(rows.reshape(len(rows), -1), axis=1).reshape(rows.shape)
    return np.asarray(jax.jit(jax.vmap(param.project))(mixed))


def _fresh(param: Param, count: int) -> np.ndarray:
    if not count:
        return np.empty((0, *param.shape), np.float32)
    draw = jax.vmap(lambda key: param.project(param.init(key, param.shape)))
    return np.asarray(jax.jit(lambda: draw(jax.random.split(jax.random.key(0), count)))())
