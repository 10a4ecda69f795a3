"""TSV, CSV and their like, read by Arrow."""

import codecs
import contextlib
import csv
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
from stranse_jax.graph.arrow import to_numpy
from stranse_jax.io.cells import Cells, IsHeader, Origin
from stranse_jax.io.dialect import DELIMITERS, QUOTED, Dialect, records, sniff
from stranse_jax.progress import log

_SAMPLE_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 24
_STRAY_QUOTE = 'a quote (") opens here and swallows the next row; remove it, or quote the cell and double it'
_SET_ENCODING = "name the file's encoding with --encoding, such as cp1252 or utf-16"


def read_delimited(path: Path, is_header: IsHeader, encoding: str, *, single: bool, skip: int) -> Cells:
    """The cells of a text table. `single` and `skip` are those of `sniff`."""
    data = _utf8(path, encoding)
    sample = _sample(path, data)
    dialect = sniff(path, sample, is_header, single=single, skip=skip)
    has_quotes = b'"' in data
    quoted = has_quotes and dialect.delimiter in QUOTED
    place = functools.partial(_line_of, path, encoding, dialect) if quoted else "line {}".format
    cells = _parse(path, data, dialect, place, quoted)
    if quoted:
        _refuse_merged_rows(cells, dialect)
        return Cells(cells.origin, [_unquote_padded(column) for column in cells.columns], cells.header)
    if has_quotes:
        _check_plain_quotes(cells)
    return cells


def _utf8(path: Path, encoding: str) -> bytes:
    try:
        codec = codecs.lookup(encoding).name
        "".encode(codec)
    except LookupError:
        raise UserError(f"--encoding={encoding} is no known text encoding") from None
    try:
        with pa.input_stream(path) as raw:
            return pa.transcoding_input_stream(raw, {"utf-8": "utf-8-sig"}.get(codec, codec), "utf-8").read()
    except UnicodeError:
        line = _undecodable_line(path, codec)
        raise UserError(f"{path}, line {line}: this is not {encoding} text; {_SET_ENCODING}") from None


def _undecodable_line(path: Path, codec: str) -> int:
    with pa.input_stream(path) as raw:
        data = raw.read()
    try:
        data.decode(codec)
    except UnicodeDecodeError as error:
        return len((data[: error.start].decode(codec).encode() + b".").splitlines())
    return 1


def _sample(path: Path, data: bytes) -> str:
    if b"\0" in data[:_SAMPLE_BYTES]:
        raise UserError(f"{path}, line 1: zero bytes, so this is binary or misread text; {_SET_ENCODING}")
    return data[:_SAMPLE_BYTES].decode(errors="ignore")


def _parse(path: Path, data: bytes, dialect: Dialect, place: Callable[[int], str], quoted: bool) -> Cells:
    """A row of another width is dropped if it is empty, and is else an error."""
    blank: list[int] = []
    faulty: list[arrow_csv.InvalidRow] = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        if row.text.replace(dialect.delimiter, "").strip():
            faulty.append(row)
            return "error"
        blank.append(row.number - dialect.skip - 1)
        return "skip"

    try:
        table = arrow_csv.read_csv(_ended(data), *_options(dialect, quoted, on_other_width))
    except pa.ArrowInvalid:
        if faulty:
            raise UserError(f"{path}, {place(faulty[0].number)}: {_fault(faulty[0], dialect)}") from None
        if quoted:  # a cell ran on for more than a block
            raise UserError(f"{path}, {place(len(data))}: {_STRAY_QUOTE}") from None
        raise
    numbers = np.delete(np.arange(len(table) + len(blank)), blank) + dialect.skip + 1
    return Cells(Origin(str(path), str(dialect), numbers, place), table.columns, dialect.header)


def _ended(data: bytes) -> pa.BufferReader:
    """Arrow refuses a text in which no line follows the skipped ones; a short text may be such."""
    return pa.BufferReader(data + b"\n\n" if len(data) < _SAMPLE_BYTES else data)


def _options(dialect: Dialect, quoted: bool, on_other_width: Callable[[arrow_csv.InvalidRow], str]) -> tuple:
    """Arrow numbers the rows only on one thread, and the numbers hold only if it keeps empty lines."""
    names = [str(position) for position in range(dialect.width)]
    return (
        arrow_csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, skip_rows=dialect.skip, column_names=names
        ),
        arrow_csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=quoted and '"',
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=on_other_width,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _fault(row: arrow_csv.InvalidRow, dialect: Dialect) -> str:
    if len(row.text.strip().encode().splitlines()) > 1:
        return _STRAY_QUOTE
    expected = f"{dialect.width} cells separated by {DELIMITERS[dialect.delimiter]}"
    return f"expected {expected}, found {row.actual_columns} in {row.text[:80]!r}"


def _line_of(path: Path, encoding: str, dialect: Dialect, record: int) -> str:
    """The line on which a record starts, in a file where a quoted cell may span lines.

    If an earlier record has a cell that is too long for a label, it is that record's line.
    """
    lines = io.TextIOWrapper(io.BytesIO(_utf8(path, encoding)), "utf-8", newline="")
    body = records(itertools.islice(lines, dialect.skip, None), dialect.delimiter)
    before = 0
    with contextlib.suppress(csv.Error):
        for line, _ in itertools.islice(body, record - dialect.skip - 1):
            before = line
    return f"line {dialect.skip + before + 1}"


def _refuse_merged_rows(cells: Cells, dialect: Dialect) -> None:
    """Rows that two stray quotes join have the right width only if one cell took a row's delimiters."""
    merged = np.zeros(len(cells), bool)
    for column in cells.columns:
        broken = to_numpy(pc.match_substring_regex(column, r"[\r\n]"))
        if broken.any():
            merged |= broken & (to_numpy(pc.count_substring(column, dialect.delimiter)) >= dialect.width - 1)
    cells.origin.refuse(merged, lambda _: _STRAY_QUOTE)


def _unquote_padded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow obeys a quote only as a cell's first character, and people put a space before it."""
    if not pc.any(pc.starts_with(column, " ")).as_py():
        return column
    return pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")


def _check_plain_quotes(cells: Cells) -> None:
    """Where quotes are plain characters, cells that a program wrapped in them give labels nobody meant."""
    wrapped = np.array([to_numpy(pc.match_substring_regex(column, '^".*"$')) for column in cells.columns])
    if not wrapped.any():
        return
    if len(wrapped) > 1 and wrapped[:, 0].all():
        cause = "every cell is in quotes, which count in CSV only; save the file as CSV, or without quotes"
        raise cells.origin.error(0, cause)
    row = int(wrapped.any(axis=0).argmax())
    cause = f"quotes count in CSV only, so they stay in the labels of {cells.row(row)}"
    log.warning("%s", cells.origin.error(row, cause))
