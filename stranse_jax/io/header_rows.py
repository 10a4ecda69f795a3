"""Which of the first rows of a table is its header."""

import dataclasses
import re

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of
from stranse_jax.io.cells import Cells, IsHeader, Row
from stranse_jax.io.header_synonyms import has_header_words
from stranse_jax.io.options import flag, question
from stranse_jax.io.sample import DATE, NUMBER, Sample

_TITLE_ROWS = 20
_IDENTIFIER = re.compile(r"\S+:\S+")
_FIRST_OF_PAIR = re.compile(r"(\D{3,}?)[ _]?[1aA]")

Record = tuple[int, Row]
"""The number of a line or row, and its cells."""


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(
    name: str, unit: str, rows: list[Record], is_header: IsHeader, line: int | None
) -> int | None:
    """The position of the header among a table's first rows, if it has one. What stands above it is a title.

    Args:
        name: What messages call the table.
        unit: What they call one of its rows.
        line: The user's `header_line`.
    """
    if line is not None:
        numbers = [number for number, _ in rows]
        if line and line not in numbers:
            raise UserError(f"{name}: {flag('header_line', line)} is no {unit} with text near the top")
        return numbers.index(line) if line else None
    for position, (number, header) in enumerate(rows[:_TITLE_ROWS]):
        if not is_header([cell.strip() for cell in header]):
            continue
        above = [
            (n, row) for n, row in rows[:position] if filled(row) >= filled(header) and row[0][:1] != "#"
        ]
        if not above:
            return position
        if len(header) > 1 and max(map(len, header)) > 1:
            below = {cell for _, row in rows[position + 1 :] for cell in row if cell.strip()}
            choices = [
                (flag("header_line", number), "to skip all that stands above it"),
                (flag("header_line", 0), "if every row is a fact"),
            ]
            cause = f"this looks like a header, but {unit} {above[0][0]} above it looks like data"
            if below & set(above[0][1]):
                choices.reverse()
            raise UserError(f"{name}, {unit} {number}: {question(cause, *choices)}")
    return None


def under_header(cells: Cells, is_header: IsHeader, line: int | None) -> Cells:
    """A grid of cells as its header, if it has one, and the rows under that."""
    top = range(min(len(cells), max(_TITLE_ROWS, line or 0)))
    rows: list[Record] = [(int(cells.origin.records[row]), cells.row(row)) for row in top]
    found = find_header(cells.origin.name, "row", rows, is_header, line)
    if found is None:
        return cells
    return dataclasses.replace(cells.without(np.arange(len(cells)) <= found), header=rows[found][1])


def with_unknown_header(cells: Cells) -> Cells:
    """Takes the first row for a header if it repeats nothing of its columns and is unlike them in kind."""
    if cells.header is not None or len(cells) < 3:
        return cells
    first, below = cells.row(0), Sample(cells, start=1)
    if any(cell in below.distinct(place) for place, cell in enumerate(first)):
        return cells
    if not (has_header_words(first) or _is_unlike(first, below)):
        return cells
    if any(
        cell and is_one_of(column[1:], cell).any() for cell, column in zip(first, cells.columns, strict=True)
    ):
        return cells
    rest = cells.without(np.arange(len(cells)) == 0)
    return dataclasses.replace(rest, header=first, ordered=False, header_guessed=True).tidied()


def _is_unlike(first: Row, below: Sample) -> bool:
    """Whether a row that repeats nothing of its columns looks like their names.

    The signs are the `0,1,2` and the unnamed index that pandas writes, a wide table with columns of few
    values, a word above numbers, dates or identifiers, and a pair such as `gene1,gene2`.
    """
    words = [cell for cell in first if cell]
    if words == [str(number) for number in range(len(words))]:
        return not any(below.is_number(place) for place, cell in enumerate(first) if cell)
    if not first[0] and below.is_number(0) and below.is_unique(0):
        return True
    rows = len(below.columns[0])
    repetitive = [place for place, cell in enumerate(first) if cell and 0 < below.count(place) <= rows / 4]
    if len(first) > 3 and len(repetitive) > 1:
        return True
    for place, cell in enumerate(first):
        values = below.distinct(place)
        if not cell or not values:
            continue
        for kind in NUMBER, DATE, _IDENTIFIER:
            if not kind.fullmatch(cell) and all(map(kind.fullmatch, values)):
                return True
        pair = _FIRST_OF_PAIR.fullmatch(cell)
        if pair and cell[:-1] + chr(ord(cell[-1]) + 1) in first:
            return not any(value.startswith(pair[1]) for value in values)
    return False
