"""A model that knows a few more facts, and the entities in them, without being trained again."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.relabel import label_ids
from stranse_jax.graph.suggest import near_matches
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.facts import Facts
from stranse_jax.io.read import read_facts
from stranse_jax.model import labels, placing
from stranse_jax.progress import log

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

_MOST_NAMED = 5


def with_facts(model: Model, facts: Any, **reading: Any) -> Model:
    """A copy that has these facts among its training triples. It can be asked about the entities in them.

    An entity that training never saw is placed where its facts put it, and rules and reasons use every
    given fact. No trained parameter changes. A row that is marked false withdraws a fact, and is never
    suggested.

    Args:
        facts: A file or a table of triples, whose relations the model was trained on.
        reading: How to read the file: the fields of `ReadOptions`.
    """
    from stranse_jax.graph import growth

    given = read_facts(facts, **reading)
    given.log()
    _check_relations(model, given)
    graph = growth.restated(*growth.statements(model.graph, given))
    found, is_placed = carried_over(model, graph)
    if is_placed.any():
        new = graph.entities.labels.take(np.flatnonzero(is_placed)).to_pylist()
        log.info("new entities, placed by the given facts: %s", named_beside(new, model.graph.entities))
        ends = is_placed[graph.train[:, [HEAD, TAIL]]]
        if ends.all(axis=1).sum() == ends.any(axis=1).sum():
            log.warning("no given fact joins a new entity to a trained one; are the labels the model's?")
    return found


def carried_over(model: Model, graph: Graph) -> tuple[Model, np.ndarray]:
    """The model as one of a grown graph, with new entities placed by their facts; and whether each was."""
    from stranse_jax.model.widening import widened

    is_new = np.ones(len(graph.entities), bool)
    is_new[label_ids(model.graph.entities.labels, graph.entities)[model.trained_entities]] = False
    wide = widened(model, graph)
    params, is_placed = placing.placed(wide.fitted, graph.train, is_new)
    return dataclasses.replace(wide, params=params), is_placed


def named_beside(new: list[str], old: Vocabulary) -> str:
    """A few new labels, each with any old one that is near it, since a mistyped label becomes a new one."""
    named = []
    for label in new[:_MOST_NAMED]:
        near = near_matches(label, [old.labels] if old.names is None else [old.labels, old.names], 1)
        named.append(repr(label) + (f" (not {near[0]!r})" if near and near != [label] else ""))
    return ", ".join(named) + (f" and {len(new) - _MOST_NAMED:,} more" if new[_MOST_NAMED:] else "")


def _check_relations(model: Model, given: Facts) -> None:
    """Only training can learn a relation."""
    relations = model.graph.relations.ids(given.table["relation"])
    for row in np.flatnonzero((relations < 0) | ~model.is_trained["relation"][relations])[:1].tolist():
        try:
            labels.trained_id(model, RELATION, given.row(row)[RELATION])
        except UserError as error:
            raise given.origin.error(row, f"{error} (`stranse update` learns new relations)") from None
