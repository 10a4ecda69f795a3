"""The records that a scorer is made of.

Every function here sees the parameter rows of one triple, never ids or tables. Callers batch and compile.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

Row = Mapping[str, Array]
"""The parameters of one entity or one relation, by name. With a leading axis, of several."""

Mapped = Any
"""An entity in a relation's space: a vector, or a tuple of arrays whose first is that vector."""

Params = dict[str, dict[str, Array]]
"""The arrays of a model, by kind and name. "entity" and "relation" have a row per id, and so has "inverse",
which a reciprocal model adds. "shared" is there if the scorer has such parameters."""


@dataclasses.dataclass(frozen=True)
class Param:
    """One parameter that every entity, or every relation, has.

    Attributes:
        shape: The shape of one row.
        init: Makes one row from a key and the shape.
        project: Moves one row to the nearest that is allowed, after each update.
        shared: All relations have the same one. It is declared, and read, among a relation's parameters.
        frozen: Training leaves it as it is.
        squares: The squared sizes of a row's coordinates, on which the L2 and N3 penalties fall.
    """

    shape: tuple[int, ...]
    init: Callable[[Array, tuple[int, ...]], Array]
    project: Callable[[Array], Array] = lambda row: row
    shared: bool = False
    frozen: bool = False
    squares: Callable[[Array], Array] = jnp.square


Declared = Mapping[str, Param]


@dataclasses.dataclass(frozen=True)
class Map:
    """Takes an entity into a relation's space: `apply(entity, relation)`, with the parameters it reads."""

    apply: Callable[[Row, Row], Mapped]
    entity: Declared = dataclasses.field(default_factory=dict)
    relation: Declared = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Move:
    """Moves a mapped head to where its tail should be: `apply(mapped, relation)`.

    Attributes:
        back: For a move that adds something, subtracts it. One tail can then move in place of many heads.
    """

    apply: Callable[[Mapped, Row], Mapped] = lambda mapped, relation: mapped
    relation: Declared = dataclasses.field(default_factory=dict)
    back: Callable[[Mapped, Row], Mapped] | None = None


@dataclasses.dataclass(frozen=True)
class WithTotals:
    """A `bulk` form `pair(a, b, total(a) + total(b))`. Ranking works out each vector's total only once.

    Attributes:
        alone: The same as a function of `a` and `b`, if that is faster where no totals are at hand.
    """

    total: Callable[[Mapped], Array]
    pair: Callable[[Mapped, Mapped, Array], Array]
    alone: Callable[[Mapped, Mapped], Array] | None = None

    def __call__(self, a: Mapped, b: Mapped, relation: Row) -> Array:
        return self.alone(a, b) if self.alone else self.pair(a, b, self.total(a) + self.total(b))


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Scores a moved head against a mapped tail: `apply(head, tail, relation)`, higher for a better match.

    Attributes:
        bulk: The same function, written so that it is fast when one head is mapped over many tails.
        bulk_heads: The same for many heads and one tail, where `bulk` does not serve both.
        by_coordinate: `bulk` reads one coordinate at a time, and wants candidates laid out for that. It is
            for ranking only, since its gradient is slow.
        is_distance: The result depends on `head − tail` alone, and not on its sign.
    """

    apply: Callable[[Mapped, Mapped, Row], Array]
    bulk: Callable[[Mapped, Mapped, Row], Array] | None = None
    bulk_heads: Callable[[Mapped, Mapped, Row], Array] | None = None
    by_coordinate: bool = False
    relation: Declared = dataclasses.field(default_factory=dict)
    is_distance: bool = False

    def of_query(self, tails: bool, fast: bool) -> Callable[[Mapped, Mapped, Row], Array]:
        """The comparison as a function of a query, a candidate and the relation."""
        if tails or self.is_distance:  # With the query first, products come out in the order wanted.
            return (fast and self.bulk) or self.apply
        compare = (fast and (self.bulk_heads or self.bulk)) or self.apply
        return lambda query, candidate, relation: compare(candidate, query, relation)


@dataclasses.dataclass(frozen=True, eq=False)
class Scorer:
    """`score(h, r, t) = compare(move(head(h, r), r), tail(t, r), r)`, higher for a more plausible triple.

    Attributes:
        bounded: Asks that both mapped entities of each training triple lie in the unit ball. It names the
            entity parameter in which the two maps are linear, so that shrinking it shrinks their results.
        penalty: Added to a training triple's loss: a function of its mapped head, relation and mapped tail.
        beside: By "entity" or "relation", parameters that no part reads, or that replace what one declares.
    """

    head: Map
    tail: Map
    compare: Comparison
    move: Move = dataclasses.field(default_factory=Move)
    bounded: str | None = None
    penalty: Callable[[Mapped, Row, Mapped], Array] | None = None
    beside: Mapping[str, Declared] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def params(self) -> dict[str, dict[str, Param]]:
        """What the parts declare, by kind. Parts that use the same name share that parameter."""
        entity = {**self.head.entity, **self.tail.entity, **self.beside.get("entity", {})}
        parts = (self.head, self.tail, self.move, self.compare)
        rest = {name: param for part in parts for name, param in part.relation.items()}
        rest.update(self.beside.get("relation", {}))
        shared = {name: rest.pop(name) for name, param in list(rest.items()) if param.shared}
        return {"entity": entity, "relation": rest, **({"shared": shared} if shared else {})}

    @property
    def main(self) -> str:
        """The parameter that is an entity's own vector: `entity`, or else the first that is declared."""
        return "entity" if "entity" in self.params["entity"] else next(iter(self.params["entity"]))

    @property
    def has_vectors(self) -> bool:
        """Whether training gives entities anything. A model that is graph evidence alone has none."""
        return not all(param.frozen for param in self.params["entity"].values())

    @property
    def has_matrices(self) -> bool:
        """Whether a relation has so many more parameters than an entity that triples should share them."""
        return self.width("relation") > 2 * self.width("entity")

    def width(self, kind: str) -> int:
        """How many numbers one "entity" or one "relation" has."""
        return sum(math.prod(param.shape) for param in self.params[kind].values())

    def declaring(self, entity: Declared | None = None, relation: Declared | None = None) -> "Scorer":
        """The same function with more parameters, or with some of them declared anew."""
        given = {"entity": entity or {}, "relation": relation or {}}
        return dataclasses.replace(
            self, beside={kind: {**self.beside.get(kind, {}), **more} for kind, more in given.items()}
        )

    def score(self, head: Row, relation: Row, tail: Row) -> Array:
        """The score of one triple."""
        moved = self.move.apply(self.head.apply(head, relation), relation)
        return self.compare.apply(moved, self.tail.apply(tail, relation), relation)

    def project(self, kind: str, row: Row) -> dict[str, Array]:
        """The nearest allowed values for parameters of one "entity" or "relation", or "shared" ones."""
        return {name: self.params[kind][name].project(value) for name, value in row.items()}

    def init(self, key: Array, entities: int, relations: int) -> Params:
        """Fresh arrays for a graph of this size."""
        params: Params = {}
        keys = iter(jax.random.split(key, sum(map(len, self.params.values()))))
        for kind, declared in self.params.items():
            params[kind] = {}
            for name, param in declared.items():
                rows = _rows(param, next(keys), {"entity": entities, "relation": relations}.get(kind, 1))
                params[kind][name] = rows[0] if kind == "shared" else rows
        return params


def _rows(param: Param, key: Array, size: int) -> Array:
    """Some at a time, since drawing takes three times the room of what is drawn."""
    keys = jax.random.split(key, size)
    rows = jax.lax.map(lambda key: param.project(param.init(key, param.shape)), keys, batch_size=1 << 16)
    return rows.astype(jnp.float32)
