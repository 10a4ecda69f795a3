"""How much of the machine this process has, and using all of it."""

import concurrent.futures
import os
from collections.abc import Callable, Iterator, Sequence

_MOST_THREADS = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel[Task, Result](work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The result of each task, in order, from a thread for each core."""
    if len(tasks) < 2:
        yield from map(work, tasks)
        return
    with concurrent.futures.ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        yield from pool.map(work, tasks)
