"""Which table to read of a file that holds several: the sheets of a workbook, or the lists of a JSON file."""

from collections.abc import Mapping
from pathlib import Path

from stranse_jax.errors import UserError
from stranse_jax.io.options import flag, question

_OFFERED = 5


def choose_sheet(
    path: Path, kind: str, merits: Mapping[str, tuple[bool, int]], wanted: str | None, *, by_header: bool
) -> str:
    """The name of the table to read.

    Args:
        kind: What messages call a table.
        merits: For each table, whether it has a known header, and its number of rows.
        wanted: The name that the user gave.
        by_header: Whether the only table with a known header is taken without a question.
    """
    names = sorted(merits, key=merits.__getitem__, reverse=True)
    if wanted is not None and wanted in merits:
        return wanted
    headed = sum(has_header for has_header, _ in merits.values())
    if wanted is None and (len(names) == 1 or (by_header and headed == 1)):
        return names[0]
    cause = f"{len(names)} {kind}s hold data" if wanted is None else f"no {kind} {wanted!r} holds data"
    choices = ((flag("sheet", name), f"for the one of {merits[name][1]:,} rows") for name in names[:_OFFERED])
    raise UserError(f"{path}: {question(cause, *choices)}")
