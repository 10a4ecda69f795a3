"""TSV, CSV and their like, read by Arrow."""

import contextlib
import csv
import dataclasses
import functools
import io
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import take, to_numpy
from stranse_jax.io import tsv_escapes
from stranse_jax.io.cells import Cells, IsHeader, Origin
from stranse_jax.io.dialect import Dialect, records, sniff
from stranse_jax.io.options import ReadOptions, question
from stranse_jax.io.text import read_utf8
from stranse_jax.progress import log

_SAMPLE_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 24
_STRAY_QUOTE = 'a quote (") opens here and swallows the next row; remove it, or quote the cell and double it'


def read_delimited(
    path: Path, is_header: IsHeader, options: ReadOptions, *, single: bool, skip: int
) -> Cells:
    """The cells of a text table. `single` and `skip` are those of `sniff`."""
    data = read_utf8(path, options.encoding)
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    dialect = sniff(path, sample, is_header, options, single=single, skip=skip)
    has_quotes = b'"' in data
    dialect = dataclasses.replace(dialect, quoted=dialect.quoted and has_quotes)
    place = (
        functools.partial(_line_of, path, options.encoding, dialect) if dialect.quoted else "line {}".format
    )
    cells = parse(path, data, dialect, place, pad=options.skip_incomplete)
    if not has_quotes:
        return cells
    if dialect.quoted:
        merged = [may_be_merged_rows(column, dialect.delimiter, dialect.width) for column in cells.columns]
        cells.origin.refuse(np.logical_or.reduce(merged), lambda _: _STRAY_QUOTE)
        return dataclasses.replace(cells, columns=list(map(_unquote_padded, cells.columns)))
    if "\r\n" in sample and all(map(_is_quoted_by_excel, cells.columns)):
        return dataclasses.replace(cells, columns=list(map(_unquote, cells.columns)))
    _warn_of_plain_quotes(cells)
    return dataclasses.replace(cells, columns=list(map(tsv_escapes.unescape, cells.columns)))


def parse(
    path: Path,
    data: bytes,
    dialect: Dialect,
    place: Callable[[int], str] = "line {}".format,
    *,
    pad: bool = False,
) -> Cells:
    """The cells of UTF-8 text, untrimmed. A row of another width is an error, unless it is empty.

    Args:
        place: Words for the number of a record.
        pad: Whether a short row is filled up with empty cells instead.
    """
    blank: list[int] = []
    padded: dict[int, str] = {}
    faulty: list[arrow_csv.InvalidRow] = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(dialect.delimiter, "").strip():
            blank.append(row.number)
        elif pad and _is_short(row):
            padded[row.number] = row.text + dialect.delimiter * (dialect.width - row.actual_columns)
        else:
            faulty.append(row)
            return "error"
        return "skip"

    try:
        table = _read_csv(data, dialect, on_other_width)
    except pa.ArrowInvalid:
        if faulty:
            raise UserError(f"{path}, {place(faulty[0].number)}: {_fault(faulty[0], dialect)}") from None
        if dialect.quoted:  # a cell ran on for more than a block
            raise UserError(f"{path}, {place(len(data))}: {_STRAY_QUOTE}") from None
        raise
    first, skipped = dialect.skip + 1, np.array([*blank, *padded], int)
    numbers = np.delete(np.arange(len(table) + len(skipped)), skipped - first) + first
    if padded:
        more = _read_csv("\n".join(padded.values()).encode(), dataclasses.replace(dialect, skip=0), None)
        numbers = np.concatenate([numbers, list(padded)])
        table = take(pa.concat_tables([table, more[: len(padded)]]), np.argsort(numbers))
        numbers.sort()
    return Cells(Origin(str(path), str(dialect), numbers, place), table.columns, dialect.header)


def _read_csv(
    data: bytes, dialect: Dialect, on_other_width: Callable[[arrow_csv.InvalidRow], str] | None
) -> pa.Table:
    """Arrow numbers the rows only on one thread, and the numbers hold only if it keeps empty lines."""
    names = [str(position) for position in range(dialect.width)]
    return arrow_csv.read_csv(
        # Arrow refuses a text in which no line follows the skipped ones; a short text may be such.
        pa.BufferReader(data + b"\n\n" if len(data) < _SAMPLE_BYTES else data),
        arrow_csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, skip_rows=dialect.skip, column_names=names
        ),
        arrow_csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quoted and '"',
            newlines_in_values=dialect.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=on_other_width,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _spans_lines(row: arrow_csv.InvalidRow) -> bool:
    return len(row.text.strip().encode().splitlines()) > 1


def _is_short(row: arrow_csv.InvalidRow) -> bool:
    return row.actual_columns < row.expected_columns and not _spans_lines(row)


def _fault(row: arrow_csv.InvalidRow, dialect: Dialect) -> str:
    if _spans_lines(row):
        return _STRAY_QUOTE
    cause = (
        f"expected {dialect.width} cells {dialect.separated}, found {row.actual_columns} in {row.text[:80]!r}"
    )
    if _is_short(row):
        when = "to take the last cells of such rows as empty, and skip those that then hold no triple"
        return question(cause, ("--skip_incomplete", when))
    return cause


def _line_of(path: Path, encoding: str, dialect: Dialect, record: int) -> str:
    """The line on which a record starts, in a file where a quoted cell may span lines.

    If an earlier record has a cell that is too long for a label, it is that record's line.
    """
    lines = io.TextIOWrapper(io.BytesIO(read_utf8(path, encoding)), "utf-8", newline="")
    body = records(itertools.islice(lines, dialect.skip, None), dialect.delimiter, quoted=True)
    before = 0
    with contextlib.suppress(csv.Error):
        for line, _ in itertools.islice(body, record - dialect.skip - 1):
            before = line
    return f"line {dialect.skip + before + 1}"


def may_be_merged_rows(column: pa.ChunkedArray, delimiter: str, width: int) -> np.ndarray:
    """Whether each cell has a row's delimiters for each of its line breaks, as two stray quotes leave it."""
    broken = to_numpy(pc.match_substring_regex(column, r"[\r\n]"))
    if not broken.any():
        return broken
    breaks = to_numpy(pc.count_substring_regex(column, r"[\r\n]+"))
    return broken & (to_numpy(pc.count_substring(column, delimiter)) == breaks * (width - 1))


def _unquote_padded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow obeys a quote only as a cell's first character, and people put a space before it."""
    if not pc.any(pc.starts_with(column, " ")).as_py():
        return column
    return pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")


def _is_quoted_by_excel(column: pa.ChunkedArray) -> bool:
    """Between tabs, Excel wraps only cells that hold a comma or a quote, and leaves no other quote."""
    quoted = column.filter(pc.match_substring(column, '"'))
    return bool(to_numpy(pc.match_substring_regex(quoted, r'^"([^"]|"")*(,|"")([^"]|"")*"$')).all())


def _unquote(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring(pc.replace_substring_regex(column, '^"(.*)"$', r"\1"), '""', '"')


def _warn_of_plain_quotes(cells: Cells) -> None:
    """Where quotes are plain characters, cells that a program wrapped in them give labels nobody meant."""
    wrapped = np.logical_or.reduce(
        [to_numpy(pc.match_substring_regex(column, '^".*"$')) for column in cells.columns]
    )
    if wrapped.any():
        row = int(wrapped.argmax())
        cause = f"quotes count in CSV only, so they stay in the labels of {cells.row(row)}"
        log.warning("%s", cells.origin.error(row, cause))
