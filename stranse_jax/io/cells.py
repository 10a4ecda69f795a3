"""A table of text cells that knows where each of its rows came from."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, take

Row = Sequence[str]
IsHeader = Callable[[Row], bool]


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """Where rows came from, for messages.

    Attributes:
        name: A file's path, or a few words for a table in memory.
        form: Its format, in a few words.
        records: The number that each row has in the source, from 1.
        place: Words for such a number, such as "line 7".
        first_column: In a workbook, the sheet's column that the table starts in, from 0.
    """

    name: str
    form: str
    records: np.ndarray
    place: Callable[[int], str] = "row {}".format
    first_column: int | None = None

    def at(self, row: int) -> str:
        return self.place(int(self.records[row]))

    def error(self, row: int, cause: str) -> UserError:
        return UserError(f"{self.name}, {self.at(row)}: {cause}")

    def refuse(self, faulty: np.ndarray, cause: Callable[[int], str]) -> None:
        """Raises the error of the first faulty row, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            raise self.error(row, cause(row))


@dataclasses.dataclass(frozen=True, eq=False)
class Cells:
    """Columns of text without nulls.

    Attributes:
        header: The names of the columns, if the source gives any.
        ordered: Whether the order of the columns may be trusted where their names are unknown.
        header_guessed: Whether the header is a first row that only differs from the others.
    """

    origin: Origin
    columns: Sequence[pa.ChunkedArray]
    header: Row | None = None
    ordered: bool = True
    header_guessed: bool = False

    def __len__(self) -> int:
        return len(self.origin.records)

    def row(self, row: int) -> list[str]:
        return [column[row].as_py() for column in self.columns]

    def name(self, place: int) -> str:
        """Words for a column."""
        return (
            f"column {self.header[place]!r}" if self.header and self.header[place] else f"column {place + 1}"
        )

    def cell(self, row: int, place: int) -> str:
        """Words for a cell, to follow those for its row: in a workbook, its address."""
        if self.origin.first_column is None:
            return self.name(place)
        from xlsxwriter.utility import xl_col_to_name

        return f"cell {xl_col_to_name(self.origin.first_column + place)}{self.origin.records[row]}"

    def without(self, unwanted: np.ndarray) -> "Cells":
        if not unwanted.any():
            return self
        rows = np.flatnonzero(~unwanted)
        origin = dataclasses.replace(self.origin, records=self.origin.records[rows])
        return dataclasses.replace(
            self, origin=origin, columns=[take(column, rows) for column in self.columns]
        )

    def tidied(self) -> "Cells":
        """With every cell trimmed, and without empty rows and repeats of the header."""
        header = self.header and [cell.strip() for cell in self.header]
        cells = dataclasses.replace(self, columns=list(map(_trimmed, self.columns)), header=header)
        unwanted = cells._rows_equal_to([""] * len(self.columns))
        return cells.without(unwanted | cells._rows_equal_to(header) if header else unwanted)

    def _rows_equal_to(self, row: Row) -> np.ndarray:
        """Where files were joined, the header of each may still have its byte-order mark."""
        equal = np.ones(len(self), bool)
        for column, text in zip(self.columns, row, strict=True):
            if equal.any():
                equal &= is_one_of(column, text) | (is_one_of(column, "\ufeff" + text) if text else False)
        return equal


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A chunk with nothing to trim is kept as it is, so that a huge table is not held twice."""
    pairs = ((chunk, pc.utf8_trim_whitespace(chunk)) for chunk in column.chunks)
    return pa.chunked_array([chunk if chunk.equals(new) else new for chunk, new in pairs], column.type)
