"""The one reader of tables, whatever their format."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.io.cells import Cells, IsHeader
from stranse_jax.io.delimited import read_delimited
from stranse_jax.io.frames import read_frame, read_parquet
from stranse_jax.io.rdf import read_ntriples

SUFFIXES = ("", ".tsv", ".txt", ".csv", ".parquet", ".nt")
_FOREIGN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ttl", ".rdf", ".owl", ".xml", ".zip", ".tar")


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """Both in lower case, with any `.gz` left out."""
    plain = Path(path.name.lower().removesuffix(".gz"))
    return plain.stem, plain.suffix


def read_cells(
    source: Any,
    is_header: IsHeader,
    encoding: str,
    *,
    name: str = "the table",
    single: bool = False,
    skip: int = 0,
) -> Cells:
    """The trimmed cells of a file or of a table in memory, without empty rows.

    Args:
        source: A path, a data frame, an array or a list of rows.
        is_header: Tells a header from data, where the format does not.
        encoding: That of a text table.
        name: What messages call a table in memory.
        single: Whether a text file is a list, with one column.
        skip: A number of lines at the top of a text file that are no part of the table.
    """
    try:
        if is_path(source):
            return _read_file(Path(source).expanduser(), is_header, encoding, single, skip).tidied()
        return read_frame(source, is_header, name).tidied()
    except (OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{source if is_path(source) else name}: cannot be read: {cause}") from None


def _read_file(path: Path, is_header: IsHeader, encoding: str, single: bool, skip: int) -> Cells:
    _, suffix = stem_and_suffix(path)
    if not path.is_file():
        raise UserError(f"{path}: {'not a plain file' if path.exists() else 'no such file'}")
    if suffix in _FOREIGN:
        raise UserError(f"{path}: {suffix} files are not read; save it as CSV, TSV, Parquet or N-Triples")
    if suffix == ".parquet":
        return read_parquet(path)
    if suffix == ".nt":
        return read_ntriples(path)
    return read_delimited(path, is_header, encoding, single=single, skip=skip)
