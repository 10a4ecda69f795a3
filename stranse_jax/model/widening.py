"""Carrying a model over to a graph with other labels. Its rows, and its scores between them, stay."""

import dataclasses

import jax
import numpy as np

from stranse_jax.evidence import weights
from stranse_jax.graph.arrow import positions
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.model.calibration import Calibration
from stranse_jax.model.model import Model
from stranse_jax.scorers.base import Param
from stranse_jax.scorers.reciprocal import join_inverses, split_inverses


def widened(model: Model, graph: Graph) -> Model:
    """The model as one of another graph, whose labels are matched with its own.

    The graph may lack labels that the model's train does not use.
    """
    old = model.graph
    entities = positions(old.entities.labels, graph.entities.labels)
    return renumbered(model, graph, entities, positions(old.relations.labels, graph.relations.labels))


def renumbered(model: Model, graph: Graph, entities: np.ndarray, relations: np.ndarray) -> Model:
    """`widened`, given the id in the graph of each of the model's entities and relations, or −1.

    An added relation gets starting values. An added entity is a rival in every ranking, and at zero it would
    be near to every query of a distance model. So it gets a trained row, shuffled.
    """
    declared, rng = model.scorer.params, np.random.default_rng(0)
    params = split_inverses(jax.device_get(model.params), bool(model.description.get("reciprocal")))
    donors = rng.choice(model.trained_entities, len(graph.entities) - np.count_nonzero(entities >= 0))
    for name, table in params["entity"].items():
        rows = _shuffled(table[donors], declared["entity"][name], rng)
        params["entity"][name] = _spread(table, entities, rows)
    added = len(graph.relations) - int(np.count_nonzero(relations >= 0))
    types = link_types(relations, len(graph.relations))
    for kind in params.keys() & {"relation", "inverse"}:
        for name, table in params[kind].items():
            table = _spread(table, relations, _fresh(declared["relation"][name], added))
            params[kind][name] = _evidence(name, table, model.graph, len(graph.entities), entities, types)
    return dataclasses.replace(
        model,
        params=join_inverses(params),
        graph=graph,
        calibration=model.calibration and _calibration(model.calibration, relations, added),
        reranker=model.reranker and model.reranker.renumbered(types),
        verdicts=model.verdicts.renumbered(entities, relations),
    )


def link_types(relations: np.ndarray, count: int) -> np.ndarray:
    """From the new ids of relations among `count`, those of the types of link: relations, inverses, no step.

    >>> link_types(np.array([0, -1, 2]), 3).tolist()
    [0, -1, 2, 3, -1, 5, 6]
    """
    return np.r_[relations, np.where(relations < 0, -1, count + relations), 2 * count]


def _evidence(
    name: str, table: np.ndarray, old: Graph, size: int, entities: np.ndarray, types: np.ndarray
) -> np.ndarray:
    """Graph evidence has ids in its columns, or in its values, as well as in its rows."""
    if name in weights.NODES.values():
        kept = table[:, entities >= 0]
        wide = np.repeat(kept.min(axis=1, keepdims=True), size, axis=1)
        wide[:, entities[entities >= 0]] = kept
        return wide
    if name == weights.LINKS:
        # Where thousands of types share the columns, the commonest is written last, and keeps its weight.
        counts = np.bincount(old.train[:, RELATION], minlength=len(old.relations))
        order = np.argsort(np.tile(counts, 2), kind="stable")
        order = order[types[order] >= 0]
        wide = np.zeros((len(table), weights.link_columns(len(table))), table.dtype)
        wide[:, types[order] % wide.shape[1]] = table[:, order % table.shape[1]]
        return wide
    if name == weights.PATH_STEPS:  # A rule that is not in use has steps of type 0, which may be gone.
        return np.maximum(types, 0)[table.astype(int)].astype(table.dtype)
    return table


def _calibration(calibration: Calibration, relations: np.ndarray, added: int) -> Calibration:
    """The relations' offsets add up to zero, so their mean intercept is that of one without examples."""
    intercepts, thresholds = np.array(calibration.intercepts), np.array(calibration.thresholds)
    usual = np.full(added, intercepts[relations >= 0].mean())
    return dataclasses.replace(
        calibration,
        intercepts=_spread(intercepts, relations, usual).tolist(),
        thresholds=_spread(thresholds, relations, -usual / calibration.slope).tolist(),
    )


def _spread(table: np.ndarray, ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A table with the rows of `table` at `ids`, but for those at −1, and those of `others` between them."""
    if (ids < 0).any():
        table, ids = table[ids >= 0], ids[ids >= 0]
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
