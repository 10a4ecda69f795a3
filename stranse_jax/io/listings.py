"""Files that give the label of each id, beside files of triples that hold ids."""

import dataclasses
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, positions, take, to_numpy
from stranse_jax.io.cells import Row
from stranse_jax.io.facts import Facts
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.lists import filled_columns, is_numbering
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.table import read_cells
from stranse_jax.io.text import read_utf8


@dataclasses.dataclass(frozen=True, eq=False)
class Listing:
    """The ids of one kind of thing, as text, and the label of each."""

    path: Path
    ids: pa.ChunkedArray
    labels: pa.ChunkedArray

    @classmethod
    def read(cls, path: Path, encoding: str, label_column: int | None, *, counted: bool = False) -> "Listing":
        """Reads two columns.

        Args:
            label_column: The column of the labels. If it is None, the ids are those that count from 0.
            counted: Whether the first line holds the number of rows.
        """
        cells = read_cells(path, _is_header, ReadOptions(encoding=encoding), skip=counted)
        if counted:
            check_count(path, encoding, len(cells))
        pair = filled_columns(cells, 2, "a label and an id")
        for column in pair:
            faulty = (positions(column, column) != np.arange(len(cells))) | is_one_of(column, "")
            cells.origin.refuse(faulty, lambda row: f"{cells.row(row)} lacks or repeats a label or an id")
        if label_column is None:
            label_column = int(is_numbering(pair[0]) or not are_whole_numbers(pair[1]))
        return cls(path, pair[1 - label_column], pair[label_column])

    def labels_of(self, facts: Facts, role: str) -> pa.ChunkedArray:
        ids = facts.table[role]
        rows = positions(ids, self.ids)
        facts.origin.refuse(rows < 0, lambda row: f"the {role} id {ids[row]} is not in {self.path.name}")
        return take(self.labels, rows)


def with_labels(facts: Facts, entities: Listing, relations: Listing) -> Facts:
    """The same facts with labels in place of ids."""
    table = facts.table
    for place, listing in enumerate([entities, relations, entities]):
        table = table.set_column(place, ROLES[place], listing.labels_of(facts, ROLES[place]))
    return dataclasses.replace(facts, table=table, settled=True)


def are_whole_numbers(column: pa.ChunkedArray) -> bool:
    return bool(to_numpy(pc.ascii_is_decimal(column)).all())


def first_line(path: Path, encoding: str) -> str:
    return (
        b"".join(read_utf8(path, encoding, most_bytes=80)[:80].splitlines()[:1])
        .decode(errors="ignore")
        .strip()
    )


def check_count(path: Path, encoding: str, rows: int) -> None:
    if (count := first_line(path, encoding)) != str(rows):
        raise UserError(f"{path}, line 1: expected the count of the {rows} rows below, found {count!r}")


def _is_header(row: Row) -> bool:
    """Every other row has an id."""
    return len(row) == 2 and all(row) and not any(cell.lstrip("-").isdecimal() for cell in row)
