"""Distinct names for what an export holds side by side: labels, options and parameters of every kind."""

import collections
from collections.abc import Collection
from typing import Any

from stranse_jax.io.formats.exportable import Exportable

_RESERVED = {
    *(f"{kind}_{part}" for kind in ("entity", "relation") for part in ("labels", "names", "trained")),
    *("description", "kind", "label", "name", "trained"),
    *("file", "allow_pickle"),  # `numpy.savez` would take these for its own arguments.
}


def exported_options(model: Exportable) -> dict[str, Any]:
    """The scorer's options. One whose name is taken has `option_` before it."""
    options = model.description["options"]
    renamed: dict[str, Any] = {}
    for name, value in options.items():
        renamed[_free(name, "option", {*_RESERVED, *renamed, *options.keys() - {name}})] = value
    return renamed


def exported_names(model: Exportable) -> dict[tuple[str, str], str]:
    """For each parameter's kind and name: that name, or `inverse_<name>` for an inverse relation's.

    Where that is taken, or two kinds have it, the kind goes before it until it is free.
    """
    declared = dict(model.scorer.params)
    if "inverse" in model.params:
        declared["inverse"] = declared["relation"]
    wanted = {
        (kind, name): f"inverse_{name}" if kind == "inverse" else name
        for kind, params in declared.items()
        for name in params
    }
    uses, taken = collections.Counter(wanted.values()), {*_RESERVED, *exported_options(model)}
    names = {}
    for (kind, own), name in wanted.items():
        if name in taken or uses[name] > 1:
            name = _free(name, kind, {*taken, *uses})
        names[kind, own] = name
        taken.add(name)
    return names


def _free(name: str, prefix: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"{prefix}_{name}"
    return name
