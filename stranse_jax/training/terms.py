"""Loss terms that read the rows of other relations than their triple's."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.graph.graph import Graph
from stranse_jax.scorers.base import Row, Scorer
from stranse_jax.training import losses
from stranse_jax.training.hyper import Hyper

Draw = Callable[[np.random.Generator, np.ndarray, np.ndarray], tuple[np.ndarray, Any]]
"""From tiles' relations and their [tiles, T] positions in train, −1 for padding: the ids of the other
relations, with R for padding, and any arrays beside them. Each has the tiles as its first axis."""


class Triples(NamedTuple):
    """The rows of a tile: T heads, one relation and T tails."""

    heads: Row
    relation: Row
    tails: Row


@dataclasses.dataclass(frozen=True)
class Term:
    """A term declares its rows on the host, and the update takes and steps them with the batch's own.

    Attributes:
        prepare: Makes the term's `Draw` for a graph.
        apply: [T] losses, from the scorer, the settings, a tile, and the rows and arrays drawn for it.
    """

    name: str
    prepare: Callable[[Graph], Draw]
    apply: Callable[[Scorer, Hyper, Triples, Row, Any], Array]


def other_relations(rng: np.random.Generator, relation: np.ndarray, relations: int, count: int) -> np.ndarray:
    """[tiles, count]: for each tile, distinct relations that are not its own, and padding past those."""
    first = rng.integers(max(relations - 1, 1), size=(len(relation), 1))
    stride = max((relations - 1) // count, 1)
    drawn = (relation[:, None] + 1 + (first + stride * np.arange(count)) % max(relations - 1, 1)) % relations
    real = (relation[:, None] < relations) & (np.arange(count) < relations - 1)
    return np.where(real, drawn, relations).astype(np.int32)


@functools.cache
def relation_prediction(count: int) -> Term:
    """A softmax over a triple's relation and `count` others, which its tile shares (Chen et al., 2021)."""

    def prepare(graph: Graph) -> Draw:
        def draw(
            rng: np.random.Generator, relation: np.ndarray, triples: np.ndarray
        ) -> tuple[np.ndarray, Any]:
            relations = len(graph.relations)
            ids = other_relations(rng, relation, relations, max(min(count, relations - 1), 1))
            return ids, ids < relations

        return draw

    def apply(scorer: Scorer, hyper: Hyper, tile: Triples, others: Row, mask: Array) -> Array:
        def scores(relation: Row) -> Array:
            each = jax.vmap(scorer.score, (0, None, 0))(tile.heads, {**tile.relation, **relation}, tile.tails)
            return each if hyper.scale is None else hyper.scale * each

        rivals = jax.vmap(scores, out_axes=1, axis_size=len(mask))(others)
        return jax.vmap(losses.softmax, (0, 0, None, None))(scores({}), rivals, jnp.asarray(mask), Hyper())

    return Term("relation_prediction", prepare, apply)
