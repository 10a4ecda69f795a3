"""What the columns of a table seem to hold, judged by a sample of its rows."""

import re

import numpy as np
import pyarrow as pa

from stranse_jax.graph.arrow import take
from stranse_jax.io.cells import Cells
from stranse_jax.io.header_synonyms import is_bookkeeping, plain

NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?( ?%)?")
_FRACTION = re.compile(r"[-+−]?[0-9]*([.,][0-9]+([eE][-+]?[0-9]+)?|[eE]-[0-9]+)")
DATE = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}([ T].*)?")
_ROWS = 2_000


def spread(column: pa.ChunkedArray, count: int) -> list[str]:
    """About `count` cells from all over a column, in the same rows for every column of that length."""
    rows = np.unique(np.linspace(0, len(column) - 1, min(count, len(column))).astype(int))
    cells: list[str] = []
    for chunk in column.chunks:  # Taking from the whole column would copy it.
        cells += take(chunk, rows[rows < len(chunk)]).to_pylist()
        rows = rows[rows >= len(chunk)] - len(chunk)
    return cells


def are_numbers(values: set[str]) -> bool:
    """Whether most are numbers: a column of them may hold a stray `n/a`."""
    return 2 * sum(map(bool, map(NUMBER.fullmatch, values))) > len(values)


def are_fractions(values: set[str]) -> bool:
    """Whether they are numbers, and not all whole."""
    return are_numbers(values) and any(map(_FRACTION.fullmatch, values))


def are_dates(values: set[str]) -> bool:
    return all(map(DATE.fullmatch, values))


class Sample:
    """Some rows of `cells` from row `start` on. A column is given by its place."""

    def __init__(self, cells: Cells, start: int = 0) -> None:
        self.header = cells.header
        self.columns = [spread(column[start:], _ROWS) for column in cells.columns]

    def distinct(self, place: int) -> set[str]:
        return set(self.columns[place]) - {""}

    def count(self, place: int) -> int:
        return len(self.distinct(place))

    def is_number(self, place: int) -> bool:
        return are_numbers(self.distinct(place))

    def is_fraction(self, place: int) -> bool:
        return are_fractions(self.distinct(place))

    def is_unique(self, place: int) -> bool:
        return self.count(place) == len(self.columns[place])

    def may_hold_labels(self, place: int) -> bool:
        """Whether a column is mostly filled, and holds no weights, dates or numbers of rows."""
        cells, name = self.columns[place], self.header[place] if self.header else None
        if 2 * cells.count("") > len(cells):
            return False
        if name and plain(name) == "key":  # NetworkX tells parallel edges apart by a number, or by relation.
            return not (self.is_number(place) or self.is_unique(place))
        if name is not None and is_bookkeeping(name):
            return False
        return not self.is_fraction(place) and not are_dates(self.distinct(place))

    def restates(self, place: int, other: int) -> bool:
        """Whether two columns tell nearly the same things apart, as an id and its name do."""
        pairs = set(zip(self.columns[place], self.columns[other], strict=True))
        return min(self.count(place), self.count(other)) >= 0.8 * len(pairs)
