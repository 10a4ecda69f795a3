"""Compiling, with options that hold for one function and change nothing in the process."""

import functools
from collections.abc import Callable
from typing import Any

import jax

_OPTIONS = {
    # XLA uses half of a 512-bit register unless told otherwise.
    "xla_cpu_prefer_vector_width": 512,
    # At level 3, LLVM unrolls the copy of a short row into scalar moves, several times slower.
    "xla_backend_optimization_level": 2,
}


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit` for a function that is called from Python, not from within another compiled one."""
    return jax.jit(function, compiler_options=_OPTIONS, **options)


def exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    """With full float32 products. By default accelerators round them coarsely, which moves ranks."""

    @functools.wraps(function)
    def exact(*args: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*args)

    return exact
