"""Triples and queries as tables of text."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import EMPTY, is_one_of, matches, null_where, to_numpy
from stranse_jax.graph.limits import LABEL_BYTES
from stranse_jax.io.cells import Cells, Origin
from stranse_jax.io.columns import NO, YES, Columns, Positions
from stranse_jax.io.header_synonyms import ROLES, TRUE
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.table import read_cells
from stranse_jax.progress import log

_OPEN = ("", "?")


@dataclasses.dataclass(frozen=True, eq=False)
class Facts:
    """The rows of one source, and how they were read.

    Attributes:
        table: What `read_triples` returns.
        origin: Where each row came from.
        layout: The header and the columns, in words.
        headed: Whether the source has a header.
        settled: Whether the user or a header says which column is what.
    """

    table: pa.Table
    origin: Origin
    layout: str
    headed: bool
    settled: bool

    def row(self, row: int) -> list[str]:
        return [self.table[role][row].as_py() for role in ROLES]

    def truth(self) -> np.ndarray:
        """Whether each row is true. In a source without marks, all are."""
        marked = TRUE in self.table.column_names
        return to_numpy(self.table[TRUE]) if marked else np.ones(len(self.table), bool)

    def log(self) -> None:
        first = f"; first {tuple(self.row(0))}" if len(self.table) else ""
        rows = f"{len(self.table):,} rows"
        log.info("%s: %s, %s; %s%s", self.origin.name, rows, self.origin.form, self.layout, first)


def read_triples(source: Any, **reading: Any) -> pa.Table:
    """Text columns head, relation and tail, and a boolean `true` if the source marks its triples.

    There is one row for each row of the source that is not empty, in order, with repeats.

    >>> read_triples([("aspirin", "treats", " pain ", -1)]).to_pylist()
    [{'head': 'aspirin', 'relation': 'treats', 'tail': 'pain', 'true': False}]
    """
    facts = read_facts(source, **reading)
    facts.log()
    return facts.table


def read_queries(source: Any, **reading: Any) -> pa.Table:
    """Text columns head, relation and tail, with one null in each row: the cell that was empty or `?`.

    >>> read_queries([("aspirin", "treats", "?")]).to_pylist()
    [{'head': 'aspirin', 'relation': 'treats', 'tail': None}]
    """
    options = ReadOptions(**reading)
    rules = Columns.parse(options.columns, least=2)
    facts = _arranged(read_cells(source, rules.is_header, options.encoding), rules)
    table = pa.table({role: null_where(facts.table[role], *_OPEN) for role in ROLES})
    gaps = sum(is_one_of(facts.table[role], *_OPEN).astype(int) for role in ROLES)
    facts.origin.refuse(
        np.not_equal(gaps, 1),
        lambda row: f"a query leaves exactly one cell empty or '?'; found {facts.row(row)}",
    )
    facts.log()
    return table


def read_facts(
    source: Any,
    columns: str | None = None,
    encoding: str = "utf-8",
    *,
    name: str = "the table",
    skip: int = 0,
    **reading: Any,
) -> Facts:
    """`read_triples` with what it found out. `name` and `skip` are those of `read_cells`."""
    options = ReadOptions(columns, encoding, **reading)
    rules = Columns.parse(options.columns)
    cells = read_cells(source, rules.is_header, encoding, name=name, skip=skip)
    facts = _arranged(cells, rules)
    facts.origin.refuse(
        np.logical_or.reduce([is_one_of(facts.table[role], "") for role in ROLES]),
        lambda row: f"the {ROLES[facts.row(row).index('')]} is empty in {facts.row(row)}",
    )
    for role in ROLES:
        _check_lengths(facts, role)
    if TRUE not in facts.table.column_names:
        return facts
    return dataclasses.replace(facts, table=facts.table.set_column(3, TRUE, _truth(facts)))


def _check_lengths(facts: Facts, role: str) -> None:
    lengths = to_numpy(pc.binary_length(facts.table[role]))
    facts.origin.refuse(
        lengths > LABEL_BYTES,
        lambda row: f"the {role} has {lengths[row]:,} bytes, and the limit for a label is {LABEL_BYTES:,}",
    )


def _arranged(cells: Cells, rules: Columns) -> Facts:
    """The columns under the names of their roles. A role that has no column is empty in every row."""
    found = rules.positions(cells) if len(cells) else {}
    table = pa.table(
        {
            role: cells.columns[found[role]] if role in found else pa.repeat(EMPTY, len(cells))
            for role in (*ROLES, TRUE)
            if role in found or role != TRUE
        }
    )
    return Facts(table, cells.origin, _layout(cells, found), cells.header is not None, rules.settled(cells))


def _layout(cells: Cells, found: Positions) -> str:
    roles = {place: role for role, place in found.items()}
    meanings = [roles.get(place, "unused") for place in range(len(cells.columns))]
    if cells.header is None:
        return f"no header, columns {', '.join(meanings)}"
    return "header " + ", ".join(
        f"{cell!r} = {role}" for cell, role in zip(cells.header, meanings, strict=True)
    )


def _truth(facts: Facts) -> pa.ChunkedArray:
    marks = facts.table[TRUE]
    facts.origin.refuse(
        ~is_one_of(marks, *YES, *NO),
        lambda row: (
            f"expected 1 (true) or -1 (false), found {marks[row].as_py()!r}; "
            "if that column is something else, give --columns and end it with ',_'"
        ),
    )
    return matches(marks, *YES)
