"""Compiling loops over the graph with numba, and running them on all cores.

Numba renews a cached kernel when the kernel's own file changes. After editing one that other files call,
delete this folder's `__pycache__`.
"""

import concurrent.futures
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba

from stranse_jax.parallel.cores import cores

_MOST_THREADS = 16
_OPTIONS: dict[str, Any] = {
    # Kernels allocate nothing. Counting references to their arrays would take most of their time.
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_INNER: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled on first use and cached on disk. It releases the interpreter's lock while it runs."""
    return numba.njit(function, nogil=True, cache=True, **_OPTIONS)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function that only kernels call. Its sums may be reordered, so that they vectorise."""
    return numba.njit(function, fastmath={"reassoc", "contract"}, **_INNER)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper of a few lines. A call would cost more than its work, since it copies whole records."""
    return numba.njit(function, forceinline=True, **_INNER)


def in_parallel[Task, Result](work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The result of each task, in order, from a thread for each core."""
    if len(tasks) < 2:
        yield from map(work, tasks)
        return
    with concurrent.futures.ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        yield from pool.map(work, tasks)
