"""A model's vectors in the formats that other programs read."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.files import replacing
from stranse_jax.model.trained import Trained


def export(model: Trained, path: str | os.PathLike[str], format: str = "npz") -> None:
    """Writes the model's labels and parameters in one of `FORMATS`."""
    if format not in FORMATS:
        raise UserError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    FORMATS[format](model, Path(path))


def _npz(model: Trained, path: Path) -> None:
    arrays: dict[str, Any] = {
        **model.description["options"],
        **model.params["entity"],
        **model.params["relation"],
    }
    for words in model.graph.entities, model.graph.relations:
        arrays[f"{words.kind}_labels"] = np.array(words.labels.to_pylist(), str)
    with replacing(path) as file:
        np.savez(file, **arrays)


FORMATS: dict[str, Callable[[Trained, Path], None]] = {"npz": _npz}
