"""A fixture for tests that compile many updates and run each only a few times."""

import contextlib
import functools

import jax
import pytest

from stranse_jax.parallel import compiling

_WISHES = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}


@functools.cache
def options():
    """Those of XLA's options for compiling quickly that this version has."""
    found = {}
    for name, value in _WISHES.items():
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda: 0, compiler_options={name: value}).lower().compile()
            found[name] = value
    return found


def jit(function):
    return jax.jit(function, compiler_options=options())


@pytest.fixture(autouse=True, scope="module")
def quick_updates():
    """A module that imports this compiles its updates in a third of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiling, "_OPTIONS", {**compiling._OPTIONS, **options()})
        yield
