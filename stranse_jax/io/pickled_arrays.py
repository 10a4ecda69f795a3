"""The NumPy arrays in a file that `torch.save` wrote, read without PyTorch and without running its code."""

import contextlib
import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from stranse_jax.errors import UserError

_PREAMBLE = 3
"""PyTorch's older format has this many pickles before the object."""


class _Call:
    """Stands in for anything that a pickle would call, and only keeps what it was given."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 holds bytes
            return lambda text, _: text.encode("latin-1")
        if module.split(".")[0] == "numpy" or name == "bytes":
            return _Call
        raise pickle.UnpicklingError(f"it holds a {module}.{name}")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """A saved dictionary of arrays or lists."""
    try:
        with contextlib.ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb"))
            if zipfile.is_zipfile(path):
                archive = zipfile.ZipFile(stream)
                [member] = [name for name in archive.namelist() if name.endswith("data.pkl")]
                stream = io.BufferedReader(archive.open(member))
            saved = _Unpickler(stream).load()
            for _ in range(_PREAMBLE if isinstance(saved, int) else 0):
                saved = _Unpickler(stream).load()
        return {key: _array(value) for key, value in saved.items()}
    except (
        pickle.UnpicklingError,
        zipfile.BadZipFile,
        EOFError,
        ValueError,
        TypeError,
        AttributeError,
    ) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{path}: cannot be read as a dictionary of NumPy arrays: {cause}") from None


def _array(value: Any) -> np.ndarray:
    if not isinstance(value, _Call):
        return np.asarray(value)
    if value.state is None:  # protocol 5
        content, dtype, shape, order = value.arguments[:4]
    else:
        _, shape, dtype, is_fortran, content = value.state
        order = "F" if is_fortran else "C"
    if isinstance(content, list):
        return np.array(content, str).reshape(shape)
    kind = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
    return np.frombuffer(b"" if isinstance(content, _Call) else content, kind).reshape(shape, order=order)
