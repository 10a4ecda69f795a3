"""What the processes of a run on several hosts tell each other, outside the compiled update.

Every process must call the same functions here in the same order. With one process they cost nothing, and do
not start JAX's back end.
"""

import contextlib
from collections.abc import Iterator

import jax
import numpy as np

from stranse_jax.errors import UserError

_TEXT_BYTES = 1024


class SharedError(UserError):
    """An error that all processes raise together."""


def count() -> int:
    return jax.process_count() if jax.distributed.is_initialized() else 1


def index() -> int:
    return jax.process_index() if jax.distributed.is_initialized() else 0


def gathered(array: np.ndarray) -> np.ndarray:
    """[processes, ...]: the array of each. Its values must fit 32 bits."""
    if count() == 1:
        return array[None]
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(array)


def texts(text: str) -> list[str]:
    """A short text from each process."""
    if count() == 1:
        return [text]
    own = np.frombuffer(text.encode(errors="replace")[:_TEXT_BYTES].ljust(_TEXT_BYTES), np.uint8)
    return [each.tobytes().decode(errors="ignore").rstrip() for each in gathered(own)]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Waits at the end for all processes. If the body failed in any of them, it fails in all."""
    if count() == 1:
        yield
        return
    failure = ""
    try:
        yield
    except (UserError, OSError) as error:
        failure = str(error) or repr(error)
    for process, said in enumerate(texts(failure)):
        if said:
            raise SharedError(f"process {process}: {said}")
