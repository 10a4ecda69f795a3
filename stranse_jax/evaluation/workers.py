"""Sharing independent tasks among devices and processes.

XLA's own threads hardly speed up a computation that takes milliseconds. A CPU device does run those of
several Python threads side by side, so it gets a thread for each core.
"""

import concurrent.futures
import functools
import queue
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from stranse_jax.parallel import hosts, tables
from stranse_jax.parallel.cores import cores
from stranse_jax.parallel.placement import Placement, padded
from stranse_jax.scorers.base import Params

type Work[Task, Result] = Callable[[Params, range, Task], Result]
"""Does a task with parameters on one device, for the candidates whose ids are in the range."""

_LEAST_SHARED = 50_000_000
_MOST_THREADS = 8


def share[Task, Result](
    work: Work[Task, Result],
    params: Params,
    placement: Placement | None,
    tasks: Sequence[Task],
    asked: np.ndarray,
) -> Iterator[tuple[Task, list[Result]]]:
    """This process's tasks in order, each with its results. All processes' results for it cover all ids once.

    Args:
        asked: [queries, 2], the entities that the tasks read beside their candidates.
    """
    if placement and placement.sharded:
        return _by_shard(work, _parts(params, placement, np.unique(asked)), tasks)
    own = tasks[hosts.index() :: placement.processes] if placement and placement.processes > 1 else tasks
    return _by_task(work, _copies(params, placement, len(asked) * tables.length(params["entity"])), own)


def _copies(params: Params, placement: Placement | None, scores: int) -> list[Params]:
    """The parameters for each thread. Few `scores` stay on one accelerator, since each compiles anew."""
    params = jax.device_put(params, placement.local[0] if placement else None)
    [home] = jax.tree.leaves(params)[0].devices()
    if home.platform == "cpu":
        # Arrays that are bound to their device, and those that are not, would compile apart.
        return [jax.device_put(params, home)] * min(cores(), _MOST_THREADS)
    devices = placement.local if placement and scores >= _LEAST_SHARED else [home]
    return [jax.device_put(params, device) for device in devices]


def _parts(params: Params, placement: Placement, guests: np.ndarray) -> list[tuple[Params, range]]:
    whole, parts = jax.tree.map(np.asarray, params), []
    guest_rows = {name: table[guests] for name, table in whole["entity"].items()}
    for device, ids in placement.shards(tables.length(whole["entity"])):
        own = jax.tree.map(functools.partial(padded, ids=ids), whole["entity"])
        part: Any = tables.Part(own, np.int32(ids.start), guests, guest_rows)
        parts.append((jax.device_put({**whole, "entity": part}, device, may_alias=True), ids))
    return parts


def _by_task[Task, Result](
    work: Work[Task, Result], copies: Sequence[Params], tasks: Sequence[Task]
) -> Iterator[tuple[Task, list[Result]]]:
    everyone = range(tables.length(copies[0]["entity"]))
    if len(copies) == 1:
        yield from ((task, [work(copies[0], everyone, task)]) for task in tasks)
        return
    idle: queue.SimpleQueue[Params] = queue.SimpleQueue()
    for copy in copies:
        idle.put(copy)

    def run(task: Task) -> tuple[Task, list[Result]]:
        own = idle.get()
        try:
            return task, [work(own, everyone, task)]
        finally:
            idle.put(own)

    with concurrent.futures.ThreadPoolExecutor(len(copies)) as pool:
        yield from pool.map(run, tasks)


def _by_shard[Task, Result](
    work: Work[Task, Result], parts: Sequence[tuple[Params, range]], tasks: Sequence[Task]
) -> Iterator[tuple[Task, list[Result]]]:
    with concurrent.futures.ThreadPoolExecutor(len(parts)) as pool:
        for task in tasks:
            running = [pool.submit(work, params, ids, task) for params, ids in parts]
            yield task, [each.result() for each in running]
