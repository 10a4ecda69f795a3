"""Compiling loops over the graph with numba, and running them on all cores.

Numba renews a cached kernel when the kernel's own file changes. After editing one that other files call,
delete this folder's `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

import numba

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
