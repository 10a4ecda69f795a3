"""Which devices hold a table, and moving tables between them and the host.

A sharded table is cut into equal runs of rows, one for each device, with padding after the last row. A host
always has room for whole tables, so that only the update and the ranker need to know of shards.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from stranse_jax.errors import UserError
from stranse_jax.parallel import hosts, platforms
from stranse_jax.parallel.tables import AXIS

_ALIGNMENT = 64
_BYTES_AT_ONCE = 1 << 26


@dataclasses.dataclass(frozen=True)
class Placement:
    """The devices of all processes, in the order of the processes, and whether they shard the entities."""

    devices: tuple[jax.Device, ...]
    sharded: bool = False

    @property
    def local(self) -> tuple[jax.Device, ...]:
        """This process's devices."""
        return tuple(device for device in self.devices if device.process_index == hosts.index())

    @property
    def on_cpu(self) -> bool:
        return platforms.is_cpu(self.devices[0].platform)

    @property
    def processes(self) -> int:
        return len(self.devices) // len(self.local)

    @property
    def first(self) -> int:
        """The place of this process's first device."""
        return self.devices.index(self.local[0])

    def sharding(self, by_device: bool) -> jax.sharding.NamedSharding:
        """For an array that all local devices hold, or that has a first axis over them."""
        mesh = jax.sharding.Mesh(np.array(self.local), (AXIS,))
        return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*[AXIS] * by_device))

    def shards(self, length: int) -> Iterator[tuple[jax.Device, range]]:
        """Each local device, with the ids that its shard has room for. Some may lie past `length`."""
        size = -(-length // len(self.devices))
        for place, device in enumerate(self.local, self.first):
            yield device, range(place * size, (place + 1) * size)

    def split(self, table: Any) -> Array:
        """[local devices, rows of a shard, ...], from a whole table."""
        table = np.asarray(table)
        shards = [
            jax.device_put(padded(table, ids)[None], device, may_alias=False)
            for device, ids in self.shards(len(table))
        ]
        shape = (len(shards), *shards[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, self.sharding(True), shards)

    def join(self, shards: Sequence[np.ndarray], length: int) -> np.ndarray:
        """The other way: a whole table on every host, from the rows of each local device."""
        size, row = len(shards[0]), shards[0].shape[1:]
        whole = empty((self.processes, len(shards), size, *row), shards[0].dtype)
        at_once = max(_BYTES_AT_ONCE // (self.processes * shards[0][:1].nbytes), 1)
        for place, shard in enumerate(shards):
            for start in range(0, size, at_once):
                whole[:, place, start : start + at_once] = hosts.gathered(shard[start : start + at_once])
        return whole.reshape(-1, *row)[:length]


def local_shards(array: Array) -> list[np.ndarray]:
    """The rows of each device, of an array from `Placement.split`."""
    shards = sorted(array.addressable_shards, key=lambda shard: shard.index[0].start or 0)
    return [np.asarray(shard.data)[0] for shard in shards]


def padded(table: np.ndarray, ids: range) -> np.ndarray:
    """A run of rows, with zeros for those past the table's end."""
    rows = table[ids.start : ids.stop]
    missing = len(ids) - len(rows)
    return np.pad(rows, [(0, missing)] + [(0, 0)] * (table.ndim - 1)) if missing else rows


def empty(shape: Sequence[int], dtype: Any) -> np.ndarray:
    """An array that is aligned so that a CPU device can use it without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def host_device() -> jax.Device:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError as error:
        raise UserError("tables this large pass through the host; add cpu to JAX_PLATFORMS") from error


def capacity(device: jax.Device) -> int | None:
    """The bytes that JAX may use on an accelerator. A CPU device does not say."""
    return (device.memory_stats() or {}).get("bytes_limit")


def device_of(arrays: Any) -> jax.Device:
    """The device that computes with these arrays: their own, or the default one if they are NumPy's."""
    first = jax.tree.leaves(arrays)[0]
    return next(iter((first if isinstance(first, Array) else jax.device_put(0)).devices()))


def on_one_device[Tree](arrays: Tree) -> Tree:
    """On the default device or, if they would fill half of it, on the host."""
    limit = capacity(jax.device_put(0).device)
    too_large = limit is not None and 2 * sum(x.nbytes for x in jax.tree.leaves(arrays)) > limit
    return jax.device_put(arrays, host_device() if too_large else None)
