"""The records that a scorer is made of.

Every function here sees the parameters of one triple, never ids or tables. Callers batch and compile.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Row = Mapping[str, Array]
"""The parameters of one entity or one relation, by name. With a leading axis, those of several."""

Mapped = Any
"""An entity in a relation's space: a vector, or a tuple of arrays whose first is that vector."""

Params = dict[str, dict[str, Array]]
"""A model's arrays, by kind and then by name.

"entity" and "relation" hold tables with a row for each id. A reciprocal model of R relations has 2R rows, and
the inverse of relation r has the id R + r. "shared", if the scorer has it, holds dense arrays without ids.
"""

Form = Callable[[Mapped, Mapped, Row], Array]
"""A score, from a moved head, a mapped tail and the relation."""


@dataclasses.dataclass(frozen=True)
class Group:
    """How training and exporting treat some parameters.

    Attributes:
        name: The key of the group's optimiser state.
        rate: The field of `Hyper` that holds the group's learning rate.
        optimizer: The name of an optimiser that the group takes in place of the run's.
        penalised: The L2 and N3 penalties fall on it.
        embedding: It belongs to the embedding, which is exported as vectors and can start another run.
    """

    name: str
    rate: str
    optimizer: str | None = None
    penalised: bool = False
    embedding: bool = True


VECTORS = Group("vectors", "rate", penalised=True)
MATRICES = Group("matrices", "matrix_rate")


@dataclasses.dataclass(frozen=True)
class Param:
    """One parameter that every entity, or every relation, has.

    Attributes:
        shape: The shape of one row.
        init: Makes one row from a key and the shape.
        project: Moves one row to the nearest that is allowed, after each update. See `constraints`.
        shared: There is one dense array for all relations. It is declared, and read, among a relation's.
        frozen: Training leaves it as it is.
        squares: The squared sizes of a row's coordinates, on which the L2 and N3 penalties fall.
        group: By default `MATRICES` for two axes or more, and else `VECTORS`.
    """

    shape: tuple[int, ...]
    init: Callable[[Array, tuple[int, ...]], Array]
    project: Callable[[Array], Array] = lambda row: row
    shared: bool = False
    frozen: bool = False
    squares: Callable[[Array], Array] = jnp.square
    group: Group = VECTORS

    def __post_init__(self) -> None:
        if self.group is VECTORS and np.size(self.shape) > 1:
            object.__setattr__(self, "group", MATRICES)


Declared = Mapping[str, Param]


@dataclasses.dataclass(frozen=True)
class Map:
    """Takes an entity into a relation's space, as `W₁h` does in STransE.

    Attributes:
        apply: `apply(entity, relation)` gives the mapped entity.
        entity, relation: The parameters that it reads.
        random: `apply` takes a third argument: a random key in training, and None in evaluation.
    """

    apply: Callable[..., Mapped]
    entity: Declared = dataclasses.field(default_factory=dict)
    relation: Declared = dataclasses.field(default_factory=dict)
    random: bool = False

    def __call__(self, entity: Row, relation: Row, key: Array | None = None) -> Mapped:
        return self.apply(entity, relation, key) if self.random else self.apply(entity, relation)


@dataclasses.dataclass(frozen=True)
class Move:
    """Moves a mapped head to where its tail should be, as `+ r` does in STransE.

    Attributes:
        apply: `apply(mapped, relation)` gives the moved head.
        relation: The parameters that it reads.
        random: `apply` takes a third argument: a random key in training, and None in evaluation.
    """

    apply: Callable[..., Mapped] = lambda mapped, relation: mapped
    relation: Declared = dataclasses.field(default_factory=dict)
    random: bool = False

    def __call__(self, mapped: Mapped, relation: Row, key: Array | None = None) -> Mapped:
        return self.apply(mapped, relation, key) if self.random else self.apply(mapped, relation)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Scores a moved head against a mapped tail, as `−‖a − b‖` does in STransE.

    Attributes:
        apply: `apply(head, tail, relation)` gives one number, which is higher for a better match.
        bulk: The same function, written to be fast when `vmap` takes it over many pairs.
        relation: The parameters that it reads.
    """

    apply: Form
    bulk: Form | None = None
    relation: Declared = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, eq=False)
class Scorer:
    """`score(h, r, t) = compare(move(head(h, r), r), tail(t, r), r)`, higher for a more plausible triple.

    Attributes:
        bounded: Asks that both mapped entities of each training triple lie in the unit ball. It names the
            entity parameter in which the two maps are linear, so that shrinking it shrinks their results.
        penalty: Added to a training triple's loss: a function of its mapped head, relation and mapped tail.
        extra_params: Under "entity" or "relation", parameters that no part reads, or that replace a part's.
    """

    head: Map
    tail: Map
    compare: Comparison
    move: Move = dataclasses.field(default_factory=Move)
    bounded: str | None = None
    penalty: Callable[[Mapped, Row, Mapped], Array] | None = None
    extra_params: Mapping[str, Declared] = dataclasses.field(default_factory=dict)

    def score(self, head: Row, relation: Row, tail: Row) -> Array:
        """The score of one triple, in evaluation mode. `relation` has the shared parameters too."""
        moved = self.move(self.head(head, relation), relation)
        return self.compare.apply(moved, self.tail(tail, relation), relation)

    def project(self, kind: str, row: Row) -> dict[str, Array]:
        """The nearest allowed values for parameters of one "entity" or "relation", or for "shared" ones."""
        return {name: self.params[kind][name].project(value) for name, value in row.items()}

    def init(self, key: Array, entities: int, relations: int) -> Params:
        """Starting values, within the constraints, for a graph with that many entity and relation ids."""
        params: Params = {}
        keys = iter(jax.random.split(key, sum(map(len, self.params.values()))))
        for kind, declared in self.params.items():
            params[kind] = {}
            for name, param in declared.items():
                rows = _rows(param, next(keys), {"entity": entities, "relation": relations}.get(kind, 1))
                params[kind][name] = rows[0] if kind == "shared" else rows
        return params

    @functools.cached_property
    def params(self) -> dict[str, dict[str, Param]]:
        """What the parts declare, by kind and name. Parts that use the same name have the same parameter."""
        entity = {**self.head.entity, **self.tail.entity, **self.extra_params.get("entity", {})}
        parts = (self.head, self.tail, self.move, self.compare)
        rest = {name: param for part in parts for name, param in part.relation.items()}
        rest.update(self.extra_params.get("relation", {}))
        shared = {name: rest.pop(name) for name, param in list(rest.items()) if param.shared}
        return {"entity": entity, "relation": rest, **({"shared": shared} if shared else {})}

    def declaring(self, entity: Declared | None = None, relation: Declared | None = None) -> "Scorer":
        """The same function with more parameters, or with some of them declared anew."""
        given = {"entity": entity or {}, "relation": relation or {}}
        extra = {kind: {**self.extra_params.get(kind, {}), **more} for kind, more in given.items()}
        return dataclasses.replace(self, extra_params=extra)

    def redeclaring(self, change: Callable[[str, Param], Param]) -> "Scorer":
        """The same function with each parameter declared as `change(name, param)`."""
        entity, *others = ({n: change(n, p) for n, p in each.items()} for each in self.params.values())
        return self.declaring(entity, {name: param for each in others for name, param in each.items()})

    @property
    def main(self) -> str:
        """The name of an entity's own vector: `entity`, or else the first parameter that is declared."""
        return "entity" if "entity" in self.params["entity"] else next(iter(self.params["entity"]))

    @property
    def is_random(self) -> bool:
        """Whether a part takes a key in training."""
        return self.head.random or self.tail.random or self.move.random

    @property
    def has_vectors(self) -> bool:
        """Whether training gives entities anything. A model that is graph evidence alone has none."""
        return not all(param.frozen for param in self.params["entity"].values())

    @property
    def has_matrices(self) -> bool:
        """Whether a relation has so many more parameters than an entity that triples should share them."""
        return self.width("relation") > 2 * self.width("entity")

    def width(self, kind: str) -> int:
        """How many numbers one "entity" or one "relation" has, or how many are "shared"."""
        return sum(math.prod(param.shape) for param in self.params.get(kind, {}).values())


def _rows(param: Param, key: Array, size: int) -> Array:
    """Drawn some at a time, since drawing takes three times the memory of what is drawn."""
    keys = jax.random.split(key, size)
    rows = jax.lax.map(lambda key: param.project(param.init(key, param.shape)), keys, batch_size=1 << 16)
    return rows.astype(jnp.float32)
