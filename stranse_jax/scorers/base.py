"""The records that a scorer is made of.

Every function here sees the parameter rows of one triple, never ids or tables. Callers batch and compile.
"""

import dataclasses
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from jax import Array

Row = Mapping[str, Array]
"""The parameters of one entity or one relation, by name. With a leading axis, of several."""

Params = dict[str, dict[str, Array]]
"""The tables of a model: "entity" or "relation", then a parameter's name, then one row per id."""


@dataclasses.dataclass(frozen=True)
class Param:
    """One parameter that every entity, or every relation, has.

    Attributes:
        shape: The shape of one row.
        init: Makes one row from a key and the shape.
        project: Moves one row to the nearest that is allowed, after each update.
    """

    shape: tuple[int, ...]
    init: Callable[[Array, tuple[int, ...]], Array]
    project: Callable[[Array], Array] = lambda row: row


@dataclasses.dataclass(frozen=True)
class Map:
    """Takes an entity into a relation's space: `apply(entity, relation)`, with the parameters it reads."""

    apply: Callable[[Row, Row], Array]
    entity: Mapping[str, Param] = dataclasses.field(default_factory=dict)
    relation: Mapping[str, Param] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Move:
    """Moves a mapped head to where its tail should be: `apply(vector, relation)`."""

    apply: Callable[[Array, Row], Array] = lambda vector, relation: vector
    relation: Mapping[str, Param] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Scores a moved head against a mapped tail: `apply(head, tail, relation)`, higher for a better match.

    Attributes:
        bulk: The same function, written so that it is fast when mapped over all pairs of two sets.
        by_coordinate: `bulk` reads one coordinate at a time, and wants candidates laid out for that.
    """

    apply: Callable[[Array, Array, Row], Array]
    bulk: Callable[[Array, Array, Row], Array] | None = None
    by_coordinate: bool = False
    relation: Mapping[str, Param] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, eq=False)
class Scorer:
    """`score(h, r, t) = compare(move(head(h, r), r), tail(t, r), r)`, higher for a more plausible triple.

    Attributes:
        bounded: Asks that both mapped entities of each training triple lie in the unit ball. It names the
            entity parameter in which the two maps are linear, so that shrinking it shrinks their results.
    """

    head: Map
    tail: Map
    compare: Comparison
    move: Move = dataclasses.field(default_factory=Move)
    bounded: str | None = None

    @property
    def params(self) -> dict[str, dict[str, Param]]:
        """What the parts declare. Parts that use the same name share that parameter."""
        return {
            "entity": {**self.head.entity, **self.tail.entity},
            "relation": {
                **self.head.relation,
                **self.tail.relation,
                **self.move.relation,
                **self.compare.relation,
            },
        }

    def score(self, head: Row, relation: Row, tail: Row) -> Array:
        """The score of one triple."""
        return self.score_mapped(self.head.apply(head, relation), relation, self.tail.apply(tail, relation))

    def score_mapped(self, head: Array, relation: Row, tail: Array) -> Array:
        """The score of one triple whose entities are already mapped."""
        return self.compare.apply(self.move.apply(head, relation), tail, relation)

    def project(self, kind: str, row: Row) -> dict[str, Array]:
        """The nearest allowed parameters of one "entity" or "relation"."""
        return {name: param.project(row[name]) for name, param in self.params[kind].items()}

    def init(self, key: Array, entities: int, relations: int) -> Params:
        """Fresh tables for a graph of this size."""
        tables: Params = {}
        for kind, size in (("entity", entities), ("relation", relations)):
            tables[kind] = {}
            for name, param in self.params[kind].items():
                key, drawn = jax.random.split(key)
                tables[kind][name] = _table(param, drawn, size)
        return tables


def _table(param: Param, key: Array, size: int) -> Array:
    rows = jax.vmap(lambda key: param.project(param.init(key, param.shape)))(jax.random.split(key, size))
    return rows.astype(jnp.float32)
