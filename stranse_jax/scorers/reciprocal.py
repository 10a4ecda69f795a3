"""A reciprocal model's relation tables as they are saved and exported, with the inverses' rows apart."""

from typing import Any

import numpy as np

from stranse_jax.scorers.base import Params


def split_inverses(params: Params, reciprocal: bool) -> dict[str, dict[str, Any]]:
    """With R rows under "relation" and, for a reciprocal model, the other R under "inverse"."""
    split: dict[str, dict[str, Any]] = {kind: dict(arrays) for kind, arrays in params.items()}
    if reciprocal:
        tables = {name: np.asarray(x) for name, x in params["relation"].items()}
        for kind, half in ("relation", 0), ("inverse", 1):
            split[kind] = {name: np.split(x, 2)[half] for name, x in tables.items()}
    return split


def join_inverses(params: Params) -> Params:
    """The other way: the inverse of relation r is row R + r of the same table."""
    joined: dict[str, dict[str, Any]] = {kind: dict(x) for kind, x in params.items() if kind != "inverse"}
    for name, inverses in params.get("inverse", {}).items():
        joined["relation"][name] = np.concatenate([params["relation"][name], inverses])
    return joined
