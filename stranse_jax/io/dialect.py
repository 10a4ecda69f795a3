"""The delimiter, title and header of a text table, told from its first lines."""

import collections
import csv
import dataclasses
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from stranse_jax.errors import UserError
from stranse_jax.io.cells import IsHeader, Row

DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}
QUOTED = ",;|"
_TITLE_ROWS = 20

Record = tuple[int, Row]  # the number of its last line, and its cells


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How a text table is laid out. Its data start after `skip` lines, in rows of `width` cells."""

    delimiter: str
    width: int
    skip: int = 0
    header: Row | None = None

    def __str__(self) -> str:
        above = f"data after line {self.skip}" if self.skip else ""
        cells = f"separated by {DELIMITERS[self.delimiter]}" if self.width > 1 else "one column"
        return ", ".join(filter(None, [cells, above]))


def records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    """Each record of a text. Quotes count under the delimiters of CSV only."""
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if delimiter in QUOTED else csv.QUOTE_NONE
    )
    return ((reader.line_num, row) for row in reader)


def sniff(path: Path, sample: str, is_header: IsHeader, *, single: bool, skip: int) -> Dialect:
    """The dialect of a file that starts with `sample`.

    Args:
        single: The file is a plain list, whose labels may hold commas and spaces unless it is named as CSV.
        skip: A number of lines at the top that are known to be no part of the table.
    """
    readings = {
        delimiter: [
            (line, row)
            for line, row in records(io.StringIO(sample, newline=""), delimiter)
            if line > skip and _filled(row)
        ]
        for delimiter in _candidates(path, single)
    }
    for delimiter, rows in readings.items():
        if _may_be(delimiter, readings) and (found := _headed(path, delimiter, rows, is_header)):
            return found
    delimiter = _likeliest(path, readings)
    rows = readings[delimiter]
    width = _usual_width(rows)
    while rows and rows[0][1][0].startswith("#") and _filled(rows[0][1]) < min(width, 3):
        skip = rows.pop(0)[0]
    return Dialect(delimiter, width, skip)


def _candidates(path: Path, single: bool) -> str:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if ".csv" in suffixes:
        return ",;\t|"
    if single:
        return "\t"
    return "\t,;|" if ".tsv" in suffixes else "\t,;| "


def _may_be(delimiter: str, readings: dict[str, list[Record]]) -> bool:
    """Spaces are the delimiter only where nothing else splits the rows."""
    return delimiter != " " or all(_usual_width(readings[other]) == 1 for other in readings if other != " ")


def _headed(path: Path, delimiter: str, rows: list[Record], is_header: IsHeader) -> Dialect | None:
    """The dialect, if one of the first rows is a header. What stands above it is a title."""
    for position, (line, header) in enumerate(rows[:_TITLE_ROWS]):
        if not is_header([cell.strip() for cell in header]):
            continue
        facts = [n for n, row in rows[:position] if _filled(row) >= _filled(header) and row[0][:1] != "#"]
        if not facts:
            return _under_header(delimiter, line, header, rows[position + 1 :])
        if len(header) > 1 and max(map(len, header)) > 1:
            raise UserError(
                f"{path}, line {line}: this looks like a header, but line {facts[0]} above it looks like "
                "data; move the header to the top"
            )
    return None


def _under_header(delimiter: str, line: int, header: Row, rows: list[Record]) -> Dialect:
    """Rows may end in more or fewer empty cells than the header does."""
    width = _usual_width(rows)
    if _filled(header[width:]) or any(_filled(row[len(header) :]) for _, row in rows):
        width = len(header)
    return Dialect(delimiter, width, line, [*header, *[""] * width][:width])


def _likeliest(path: Path, readings: dict[str, list[Record]]) -> str:
    """Tabs if they split the rows, since labels hold none; else whatever splits them most evenly."""
    splitting = [each for each in readings if _usual_width(readings[each]) > 1 and _may_be(each, readings)]
    if "\t" in splitting:
        return "\t"
    merit = {delimiter: _merit(readings[delimiter]) for delimiter in splitting}
    best = [delimiter for delimiter in merit if merit[delimiter] == max(merit.values())]
    if len(best) > 1:
        either = " and ".join(DELIMITERS[delimiter] for delimiter in best)
        raise UserError(f"{path}, line 1: {either} split the rows equally well; add a header row")
    return next(iter(best or readings))


def _merit(rows: list[Record]) -> tuple[float, bool]:
    width = _usual_width(rows)
    return sum(len(row) == width for _, row in rows) / len(rows), width >= 3


def _usual_width(rows: list[Record]) -> int:
    counts = collections.Counter(len(row) for _, row in rows)
    return max(counts, key=lambda width: (counts[width], width == 3, width), default=1)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)
