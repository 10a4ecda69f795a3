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
_OF_SUGGESTIONS = {"rank", "score", "known"}


def find_verdicts(cells: Cells, found: Places, spare: list[int], as_facts: bool) -> int | None:
    """The column of verdicts, if the table is a review.

    Args:
        as_facts: Whether its rows are to be believed. Suggestions without verdicts are not.
    """
    header = dict(enumerate(map(plain, cells.header or ())))
    places = [x for x in ([found[TRUE]] if TRUE in found else spare) if VERDICT in header.get(x, "")]
    if len(places) > 1:
        raise UserError(f"{cells.origin.name}: {len(places)} columns hold verdicts; merge them into one")
    if as_facts and not places and TRUE not in found and {header.get(x) for x in spare} >= _OF_SUGGESTIONS:
        raise UserError(
            f"{cells.origin.name}: these are a model's suggestions; add a column `verdict` with yes or no, "
            f"or give {_without_verdicts(cells, found)} to take every row as a fact"
        )
    return places[0] if places else None


def _without_verdicts(cells: Cells, found: Places) -> str:
    return columns_flag(cells.header, {k: x for k, x in found.items() if k != TRUE}, only=True)


def answered(cells: Cells, place: int, found: Places) -> Cells:
    """The rows that have a verdict. One that is neither yes nor no is an error."""
    cells = cells.without(is_one_of(cells.columns[place], ""))
    if not len(cells):
        raise UserError(
            f"{cells.origin.name}: no row has a verdict; fill in yes or no, "
            f"or give {_without_verdicts(cells, found)} to read every row"
        )
    cells.origin.refuse(
        ~_says(cells, place, *_YES, *_NO),
        lambda row: (
            f"the verdict {cells.row(row)[place]!r} in {cells.cell(row, place)} is neither yes nor no; "
            f"if this is no review, give {_without_verdicts(cells, found)}"
        ),
    )
    return cells


def accepted(cells: Cells, place: int) -> np.ndarray:
    """Whether each row's verdict is yes."""
    return _says(cells, place, *_YES)


def _says(cells: Cells, place: int, *words: str) -> np.ndarray:
    bare = pc.replace_substring_regex(pc.utf8_lower(cells.columns[place]), "(\\.0+|[.! \ufe0f]+)$", "")
    return is_one_of(bare, *words)
