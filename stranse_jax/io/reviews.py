"""The column in which a person has answered a model's suggestions with yes or no."""

import numpy as np
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of
from stranse_jax.io.cells import Cells
from stranse_jax.io.column_flag import Places, columns_flag
from stranse_jax.io.header_synonyms import TRUE, VERDICT, plain

_YES = ("yes", "y", "true", "t", "1", "+1", "ok", "accept", "accepted", "correct", "right", "✓", "✔", "✅")
_NO = ("no", "n", "false", "f", "0", "-1", "reject", "rejected", "incorrect", "wrong", "✗", "✘", "❌")


def find_verdicts(cells: Cells, found: Places, spare: list[int]) -> int | None:
    """The column of verdicts, if the table is a review. A column of that name may also hold a court's."""
    header = [plain(cell) for cell in cells.header or ()]
    for place in [found[TRUE]] if TRUE in found else spare:
        if header and header[place] == VERDICT:
            if "why" in header or "known" in header or TRUE in found:
                return place
            column = cells.columns[place]
            if 2 * _says(cells, place, *_YES, *_NO).sum() >= (~is_one_of(column, "")).sum():
                return place
    return None


def answered(cells: Cells, place: int, found: Places) -> Cells:
    """The rows that have a verdict. One that is neither yes nor no is an error."""
    cells = cells.without(is_one_of(cells.columns[place], ""))
    if not len(cells):
        every_row = columns_flag(cells.header, {k: x for k, x in found.items() if k != TRUE}, only=True)
        raise UserError(
            f"{cells.origin.name}: no row has a verdict; fill in yes or no, "
            f"or give {every_row} to read every row"
        )
    cells.origin.refuse(
        ~_says(cells, place, *_YES, *_NO),
        lambda row: (
            f"the verdict {cells.row(row)[place]!r} in {cells.cell(row, place)} is neither yes nor no"
        ),
    )
    return cells


def accepted(cells: Cells, place: int) -> np.ndarray:
    """Whether each row's verdict is yes."""
    return _says(cells, place, *_YES)


def _says(cells: Cells, place: int, *words: str) -> np.ndarray:
    return is_one_of(pc.utf8_rtrim(pc.utf8_lower(cells.columns[place]), ".! \ufe0f"), *words)
