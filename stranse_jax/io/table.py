"""The one reader of tables, whatever their format."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.io import json_records, rdf, workbooks
from stranse_jax.io.cells import Cells, IsHeader
from stranse_jax.io.delimited import read_delimited
from stranse_jax.io.frames import read_frame, read_parquet
from stranse_jax.io.options import ReadOptions

_PLAIN = ("", ".tsv", ".txt", ".csv", ".parquet", ".nt")
SUFFIXES = (*_PLAIN, ".ttl", *json_records.SUFFIXES, *workbooks.SUFFIXES)
FOREIGN = (".rdf", ".owl", ".xml", ".jsonld", ".graphml", ".gexf", ".gml", ".zip", ".tar", ".pt", ".pkl")
DEFAULTS = ReadOptions()


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """Both in lower case, with any `.gz` left out."""
    plain = Path(path.name.lower().removesuffix(".gz"))
    return plain.stem, plain.suffix


def find_file(folder: Path, stems: Sequence[str], suffixes: Sequence[str] = SUFFIXES) -> Path | None:
    """The one file with such a name, gzipped or not. A text table, Parquet or N-Triples wins over a copy."""
    wanted = {(stem, suffix) for stem in stems for suffix in suffixes}
    found = [path for path in sorted(folder.iterdir()) if stem_and_suffix(path) in wanted and path.is_file()]
    found = [path for path in found if stem_and_suffix(path)[1] in _PLAIN] or found
    if len(found) > 1:
        raise UserError(f"{folder}: both {found[0].name} and {found[1].name} are there; keep one")
    return found[0] if found else None


def read_cells(
    source: Any,
    is_header: IsHeader,
    options: ReadOptions = DEFAULTS,
    *,
    name: str = "the table",
    single: bool = False,
    skip: int = 0,
    sheet_by_header: bool = False,
) -> Cells:
    """The trimmed cells of a file or of a table in memory, without empty rows.

    Args:
        source: A path, a data frame, an array or a list of rows.
        is_header: Tells a header from data, where the format does not.
        options: What the user says about the table.
        name: What messages call a table in memory.
        single: Whether a text file is a list, with one column.
        skip: A number of lines at the top of a text file that are no part of the table.
        sheet_by_header: Whether, of several sheets, the one with a header is read without a question.
    """
    try:
        if not is_path(source):
            return read_frame(source, is_header, name, options.header_line).tidied()
        path = Path(source).expanduser()
        suffix = _checked_suffix(path)
        if suffix == ".parquet":
            cells = read_parquet(path)
        elif suffix in rdf.FORMATS:
            cells = rdf.read_rdf(path, suffix, options.encoding)
        elif suffix in json_records.SUFFIXES:
            cells = json_records.read_json(path, suffix, is_header, options)
        elif suffix in workbooks.SUFFIXES:
            cells = workbooks.read_workbook(path, is_header, options, by_header=sheet_by_header)
        else:
            cells = read_delimited(path, is_header, options, single=single, skip=skip)
        return cells.tidied()
    except (OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{source if is_path(source) else name}: cannot be read: {cause}") from None


def _checked_suffix(path: Path) -> str:
    _, suffix = stem_and_suffix(path)
    if not path.is_file():
        raise UserError(f"{path}: {'not a plain file' if path.exists() else 'no such file'}")
    if suffix in FOREIGN:
        raise UserError(f"{path}: {suffix} files are not read; save it as CSV, TSV, Parquet or Turtle")
    return suffix
