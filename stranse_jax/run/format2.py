"""Reading the arrays of a checkpoint of format 2, whose names and shapes differ in three ways.

The optimiser had one state for each kind of table, where now it has one for each group of parameters. A
shared array was a table of one row. And the best parameters had their inverse relations apart.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_STORED_SLOT = re.compile(r"state/optimizer/(\w+)/(?:inner_states/\w+/inner_state/)?(.+)")
_SLOT = re.compile(r"state/optimizer/(\w+)/\w+/\d+/(.+)")


def migrated_notes(notes: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's position under today's names. Format 2 called a dispatch a span."""
    return {"dispatch" if name == "span" else name: value for name, value in notes.items()}


def migrated(
    name: str, start: int, rows: np.ndarray, tables: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, int, np.ndarray]]:
    """Where a stored run of rows belongs among today's `tables`. One of today's own stays as it is."""
    if name.startswith("best/inverse/"):
        name = name.replace("inverse", "relation", 1)
        yield name, len(tables[name]) // 2 + start, rows
    elif name not in tables and (stored := _STORED_SLOT.fullmatch(name)):
        for each in tables:
            if (slot := _SLOT.fullmatch(each)) and slot.groups() == stored.groups():
                is_shared = stored[1] == "shared"
                yield each, start, np.broadcast_to(rows[0], tables[each].shape) if is_shared else rows
    else:
        yield name, start, rows[0] if rows.ndim > tables[name].ndim else rows
