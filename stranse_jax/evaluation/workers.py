"""Sharing independent tasks among CPU devices.

One CPU device runs one computation at a time, and XLA's threads hardly speed up one that takes
milliseconds. Several devices, each fed by its own thread, do use several cores.
"""

import concurrent.futures
import queue
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import jax
import numpy as np

from stranse_jax.scorers.base import Params

Task = TypeVar("Task")
Result = TypeVar("Result")
_LEAST_SHARED = 50_000_000


def share(
    work: Callable[[Params, Task], Result], params: Params, tasks: Sequence[Task], scores: int
) -> Iterator[Result]:
    """The results in order. Work of few `scores` stays on one device, since each compiles for itself."""
    params = jax.device_put(params)
    [home] = jax.tree.leaves(params)[0].devices()
    devices = (
        jax.local_devices(backend="cpu") if home.platform == "cpu" and scores >= _LEAST_SHARED else [home]
    )
    if len(devices) == 1:
        yield from (work(params, task) for task in tasks)
        return
    idle: queue.SimpleQueue[Params] = queue.SimpleQueue()
    for device in devices:  # These are views of the same memory.
        idle.put(jax.device_put(jax.tree.map(np.asarray, params), device, may_alias=True))

    def run(task: Task) -> Result:
        own = idle.get()
        try:
            return work(own, task)
        finally:
            idle.put(own)

    with concurrent.futures.ThreadPoolExecutor(len(devices)) as pool:
        yield from pool.map(run, tasks)
