"""The state that the update carries. In it every parameter is a table, and inverses follow the relations."""

from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import optax

from stranse_jax.parallel import tables
from stranse_jax.parallel.placement import Placement, local_shards
from stranse_jax.scorers.base import Params


@flax.struct.dataclass
class State:
    """The tables, and the optimiser's state for each kind of them.

    Attributes:
        sharded: The number of entities if their tables are sharded, and else 0. Those tables, and their rows
            of the optimiser's state, are then [local devices, rows of a shard, ...].
    """

    params: Params
    optimizer: dict[str, optax.OptState]
    sharded: int = flax.struct.field(pytree_node=False, default=0)

    def length(self, kind: str) -> int:
        """The rows of one kind of table, and so the id for padding."""
        return (kind == "entity" and self.sharded) or tables.length(self.params[kind])

    def by_entity(self) -> "State":
        """Whether each array has a row for each entity."""

        def marks(kinds: dict[str, Any]) -> dict[str, Any]:
            marked = jax.tree.map(lambda _: False, kinds)
            return {**marked, "entity": jax.tree.map(lambda x: x.ndim > 0, kinds["entity"])}

        return State(marks(self.params), marks(self.optimizer), self.sharded)

    def placed(self, placement: Placement) -> "State":
        """This state of whole tables, on the devices."""

        def put(by_entity: bool, array: Any) -> jax.Array:
            if by_entity and placement.sharded:
                return placement.split(array)
            # The update overwrites what it is given, which must not be NumPy's memory.
            return jax.device_put(array, placement.sharding(False), may_alias=isinstance(array, jax.Array))

        state = jax.tree.map(put, self.by_entity(), self)
        return State(state.params, state.optimizer, self.length("entity") * placement.sharded)

    def whole_params(self, placement: Placement | None = None) -> Params:
        """The tables on the host. All processes of a sharded state ask together, with its placement."""
        if not self.sharded:
            return jax.device_get(self.params)
        assert placement
        entity = {
            name: placement.join(local_shards(x), self.sharded) for name, x in self.params["entity"].items()
        }
        return jax.device_get({**self.params, "entity": entity})


def as_tables(params: Params) -> Params:
    """A model's parameters as the update holds them."""
    held = {kind: dict(arrays) for kind, arrays in params.items() if kind != "inverse"}
    if "inverse" in params:
        held["relation"] = jax.tree.map(
            lambda *both: jnp.concatenate(both), params["relation"], params["inverse"]
        )
    if "shared" in params:
        held["shared"] = jax.tree.map(lambda x: x[None], params["shared"])
    return held


def as_model(held: Params, reciprocal: bool) -> Params:
    """The other way: every array in its logical shape."""
    params = {kind: dict(arrays) for kind, arrays in held.items()}
    if reciprocal:
        params["relation"] = {name: x[: len(x) // 2] for name, x in held["relation"].items()}
        params["inverse"] = {name: x[len(x) // 2 :] for name, x in held["relation"].items()}
    if "shared" in held:
        params["shared"] = {name: x[0] for name, x in held["shared"].items()}
    return params
