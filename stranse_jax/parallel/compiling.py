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

FOR_ROWS: Options = {
    # Sums over a row go whole and in registers. By default they are split into scalar loops of 32.
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    "xla_cpu_enable_fast_math": True,  # It reorders sums. NaN and infinity keep their meaning.
    # The library of CPU kernels gets products only. For other small arrays, calling it costs too much.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
"""For a function on a CPU that is mostly short loops over rows."""


class Jitted:
    """A function under `jax.jit`, with the options that this XLA knows. It asks at the first call."""

    def __init__(self, function: Callable[..., Any], options: Options, **arguments: Any) -> None:
        self._function, self._options, self._arguments = function, options, arguments
        functools.update_wrapper(self, function, updated=())

    @functools.cached_property
    def jitted(self) -> Any:
        options = dict(_known(tuple(self._options.items())))
        return jax.jit(self._function, compiler_options=options, **self._arguments)

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(*arguments)


def jit(function: Callable[..., Any], options: Options | None = None, **arguments: Any) -> Jitted:
    """`jax.jit` for a function that is called from Python, not from within another compiled one."""
    return Jitted(function, {**_OPTIONS, **(options or {})}, **arguments)


@functools.cache
def _known(options: tuple[tuple[str, Any], ...]) -> tuple[tuple[str, Any], ...]:
    """An option that a later XLA has dropped is an error, and none is needed for a right result."""
    try:
        jax.jit(lambda: None, compiler_options=dict(options)).lower().compile()
    except jax.errors.JaxRuntimeError:
        return tuple(each for each in options if len(options) > 1 and _known((each,)))
    return options


def highest_precision(function: Callable[..., Any]) -> Callable[..., Any]:
    """With full float32 products. By default accelerators round them coarsely, which moves ranks."""
    return _with_products("highest", function)


def bfloat16_products(function: Callable[..., Any]) -> Callable[..., Any]:
    """With products that round their factors to bfloat16 and add up in float32. A CPU may not round."""
    return _with_products("BF16_BF16_F32", function)


def _with_products(precision: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapped(*args: Any) -> Any:
        with jax.default_matmul_precision(precision):
            return function(*args)

    return wrapped
