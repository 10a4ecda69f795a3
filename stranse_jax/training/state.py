"""What a step carries to the next: the parameters and the optimiser's state."""

from typing import Any

import flax.struct
import jax
import optax

from stranse_jax.parallel import tables
from stranse_jax.parallel.placement import Placement, local_shards
from stranse_jax.scorers.base import Params


@flax.struct.dataclass
class State:
    """A pytree of all that training changes.

    Attributes:
        optimizer: The optimiser's state, by kind of parameter and then by the name of its `Group`.
        sharded: The number of entities if their tables are sharded, and else 0. Those tables, and their rows
            of the optimiser's state, are then [local devices, rows of a shard, ...].
        scratch: Working space for merging repeated ids, by kind. Its values do not matter and are not saved.
    """

    params: Params
    optimizer: dict[str, dict[str, optax.OptState]]
    sharded: int = flax.struct.field(pytree_node=False, default=0)
    scratch: dict[str, jax.Array] | None = None

    def length(self, kind: str) -> int:
        """The rows of one kind of table, and so the id for padding."""
        return (kind == "entity" and self.sharded) or tables.length(self.params[kind])

    def with_scratch(self) -> "State":
        """The state as a step takes it."""
        kinds = (kind for kind, groups in self.optimizer.items() if groups and kind != "shared")
        scratch = {kind: tables.scratch(self.params[kind]) for kind in kinds}
        return State(self.params, self.optimizer, self.sharded, scratch)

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
        """The parameters on the host, which last only until the state's next update.

        All processes of a sharded state ask together, with its placement.
        """
        if not self.sharded:
            return jax.device_get(self.params)
        assert placement
        entity = {
            name: placement.join(local_shards(x), self.sharded) for name, x in self.params["entity"].items()
        }
        return jax.device_get({**self.params, "entity": entity})

    def local_params(self, placement: Placement) -> Params:
        """The same, but where they need not move: on the first device, unless they are sharded."""
        if self.sharded:
            return self.whole_params(placement)
        return jax.tree.map(lambda x: x.addressable_data(0), self.params)
