"""The delimiter, title and header of a text table, told from its first lines."""

import collections
import csv
import dataclasses
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from stranse_jax.errors import UserError
from stranse_jax.io.cells import IsHeader, Row
from stranse_jax.io.header_rows import Record, filled, find_header
from stranse_jax.io.options import DELIMITERS, ReadOptions, flag, question

ONE_COLUMN = "one column"
_NAMES = {delimiter: name for name, delimiter in DELIMITERS.items()}
_CSV_DELIMITERS = ",;|"


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How a text table is laid out. Its data start after `skip` lines, in rows of `width` cells.

    Attributes:
        quoted: Whether quotes wrap cells, as in CSV, or are plain characters.
    """

    delimiter: str
    quoted: bool
    width: int
    skip: int = 0
    header: Row | None = None

    @property
    def separated(self) -> str:
        return f"separated by {_NAMES[self.delimiter]}s"

    def __str__(self) -> str:
        above = f", data after line {self.skip}" if self.skip else ""
        return (self.separated if self.width > 1 else ONE_COLUMN) + above


def records(lines: Iterable[str], delimiter: str, quoted: bool) -> Iterator[Record]:
    """Each record of a text, with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    return ((reader.line_num, row) for row in reader)


def sniff(
    path: Path, sample: str, is_header: IsHeader, options: ReadOptions, *, single: bool, skip: int
) -> Dialect:
    """The dialect of a file that starts with `sample`.

    Args:
        single: The file is a plain list, whose labels may hold commas and spaces unless it is named as CSV.
        skip: A number of lines at the top that are known to be no part of the table.
    """
    delimiters = DELIMITERS[options.delimiter] if options.delimiter else _candidates(path, single)
    quoted = {each: each in _CSV_DELIMITERS or _wraps_cells(sample, each) for each in delimiters}
    readings = {
        each: [
            (line, row)
            for line, row in records(io.StringIO(sample, newline=""), each, quoted[each])
            if line > skip and filled(row)
        ]
        for each in delimiters
    }
    if options.header_line is None:
        tried = [each for each in delimiters if _may_be(each, readings)]
    else:
        tried = [_likeliest(path, readings)]
    for delimiter in tried:
        rows = readings[delimiter]
        if (found := find_header(str(path), "line", rows, is_header, options.header_line)) is not None:
            return _under_header(delimiter, quoted[delimiter], rows[found], rows[found + 1 :])
    delimiter = _likeliest(path, readings)
    rows = readings[delimiter]
    width = _usual_width(rows)
    while rows and _is_comment(rows[0][1], delimiter, width):
        skip = rows.pop(0)[0]
    return Dialect(delimiter, quoted[delimiter], _usual_width(rows), skip)


def _candidates(path: Path, single: bool) -> str:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if ".csv" in suffixes:
        return ",;\t|"
    if single:
        return "\t"
    return "\t,;|" if ".tsv" in suffixes else "\t,;| "


def _wraps_cells(sample: str, delimiter: str) -> bool:
    """Whether the first line starts with two cells in quotes, and has only such cells and numbers."""
    cell = '"(?:[^"]|"")*"'
    line = f"{cell}{delimiter}{cell}(?:{delimiter}(?:{cell}|[-+.,eE0-9]*))*"
    return bool(re.match(line + r"(?:[\r\n]|$)", sample))


def _is_comment(row: Row, delimiter: str, width: int) -> bool:
    if delimiter == " " and row[0] in ("#", "%"):
        return True
    return row[0].startswith(("#", "%")) and filled(row) < min(width, 3)


def _may_be(delimiter: str, readings: dict[str, list[Record]]) -> bool:
    """Spaces are the delimiter only where nothing else splits the rows."""
    return delimiter != " " or all(_usual_width(readings[other]) == 1 for other in readings if other != " ")


def _under_header(delimiter: str, quoted: bool, first: Record, rows: list[Record]) -> Dialect:
    """Rows may end in more or fewer empty cells than the header does. R leaves their numbers unnamed."""
    (line, header), width = first, _usual_width(rows)
    if delimiter == "|" and rows and re.fullmatch(r"[-:+ ]*--[-:+ ]*", "".join(rows[0][1])):
        (line, _), *rows = rows  # Markdown and psql draw a line under the header.
    are_numbered = all(row[0] == str(number) for number, (_, row) in enumerate(rows[:-1], 1))
    if len(rows) > 2 and are_numbered and width == len(header) + 1 == filled(rows[0][1]):
        header = ["", *header]
    if filled(header[width:]) or any(filled(row[len(header) :]) for _, row in rows):
        width = len(header)
    return Dialect(delimiter, quoted, width, line, [*header, *[""] * width][:width])


def _likeliest(path: Path, readings: dict[str, list[Record]]) -> str:
    """Tabs if they split the rows, since labels hold none; else whatever splits them most evenly."""
    splitting = [each for each in readings if _usual_width(readings[each]) > 1 and _may_be(each, readings)]
    if "\t" in splitting:
        return "\t"
    merit = {delimiter: _merit(readings[delimiter]) for delimiter in splitting}
    # Of the delimiters, labels most often hold commas.
    best = [each for each in reversed(merit) if merit[each] == max(merit.values())]
    if len(best) > 1:
        cause = " and ".join(f"{_NAMES[each]}s" for each in best) + " split the rows equally well"
        choices = ((flag("delimiter", _NAMES[each]), f"for {readings[each][0][1]}") for each in best)
        raise UserError(f"{path}, line 1: {question(cause, *choices)}")
    return next(iter(best or readings))


def _merit(rows: list[Record]) -> tuple[float, bool]:
    width = _usual_width(rows)
    return sum(len(row) == width for _, row in rows) / len(rows), width >= 3


def _usual_width(rows: list[Record]) -> int:
    counts = collections.Counter(len(row) for _, row in rows)
    return max(counts, key=lambda width: (counts[width], width == 3, width), default=1)
