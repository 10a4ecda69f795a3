"""Compiling, with options that hold for one function and change nothing in the process."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax

Options = Mapping[str, Any]

_OPTIONS = {
    # XLA uses half of a 512-bit register unless told otherwise.
    "xla_cpu_prefer_vector_width": 512,
    # At level 3, LLVM unrolls the copy of a short row into scalar moves, several times slower.
    "xla_backend_optimization_level": 2,
}

ONE_THREAD: Options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
"""For a function whose callers keep all cores busy. XLA would share each of its loops out among threads."""

_ROWS = {
    # Sums over a row go whole and in registers. By default they are split into scalar loops of 32.
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    "xla_cpu_enable_fast_math": True,  # It reorders sums. NaN and infinity keep their meaning.
    # The library of CPU kernels gets products only. For other small arrays, calling it costs too much.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}


def jit(function: Callable[..., Any], options: Options | None = None, **arguments: Any) -> Callable[..., Any]:
    """`jax.jit` for a function that is called from Python, not from within another compiled one."""
    return jax.jit(function, compiler_options={**_OPTIONS, **(options or {})}, **arguments)


@functools.cache
def for_rows() -> Options:
    """For a function on a CPU that is mostly short loops over rows.

    An option that a later XLA has dropped is an error, and one of these is marked as experimental.
    """
    try:
        jit(lambda: None, _ROWS).lower().compile()  # type: ignore[attr-defined]
    except jax.errors.JaxRuntimeError:
        return {}
    return _ROWS


def highest_precision(function: Callable[..., Any]) -> Callable[..., Any]:
    """With full float32 products. By default accelerators round them coarsely, which moves ranks."""

    @functools.wraps(function)
    def exact(*args: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*args)

    return exact
