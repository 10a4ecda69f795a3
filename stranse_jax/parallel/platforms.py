"""What differs between a CPU and an accelerator once batches are made: the sizes of blocks, and kernels.

A CPU wants blocks that stay in its cache, and loops that are written out. An accelerator wants few, large
kernels of plain expressions. Either form runs on any device, and gives the same results but for rounding.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax

from stranse_jax.scorers import kernels
from stranse_jax.scorers.base import Comparison
from stranse_jax.scorers.kernels import Kernel

_TILES_AT_ONCE = 1024
_MOST_RANKER_BYTES = 4 << 30
_RANKER_SHARE = 8


def is_cpu(platform: str) -> bool:
    return platform == "cpu"


def dispatch_triples(platform: str) -> int:
    """The triples that one call hands to the devices. A run can stop only between two calls."""
    return 1 << (18 if platform == "cpu" else 21)


def ranker_bytes(capacity: float | None) -> int:
    """The working space of the ranker for accelerators, on a device with this many bytes."""
    return int(min(_MOST_RANKER_BYTES, (capacity or _MOST_RANKER_BYTES) / _RANKER_SHARE))


def stored_values(platform: str, shape: tuple[int, ...]) -> int:
    """The numbers that an array takes up. A TPU pads its last two axes to whole tiles of 8 × 128.

    >>> stored_values("gpu", (1000, 64)), stored_values("tpu", (1000, 64))
    (64000, 128000)
    """
    if platform != "tpu" or len(shape) < 2:
        return math.prod(shape)
    return math.prod(shape[:-2]) * -(-shape[-2] // 8) * 8 * -(-shape[-1] // 128) * 128


def ranking_kernel(compare: Comparison, on_cpu: bool) -> Kernel:
    """An accelerator fuses a plain sum over coordinates into one kernel. Written out, it would be 100."""
    kernel = kernels.for_ranking(compare)
    is_plain = kernel.by_coordinate and not on_cpu
    return Kernel(compare.apply, is_distance=kernel.is_distance) if is_plain else kernel


def map_tiles(function: Callable[[Any], Any], tiles: Any, on_cpu: int | None = None) -> Any:
    """`lax.map` over a first axis: one tile or `on_cpu` at a time on a CPU, and many on an accelerator."""
    few, many = (functools.partial(jax.lax.map, function, batch_size=n) for n in (on_cpu, _TILES_AT_ONCE))
    return jax.lax.platform_dependent(tiles, cpu=few, default=many)
