"""Tables of results as files. Labels stay text, and exactly the user's text, in each format."""

import gzip
import json
import os
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.files import replacing
from stranse_jax.graph.arrow import text_array, text_bytes
from stranse_jax.io import spreadsheets, tsv_escapes
from stranse_jax.io.table import FOREIGN, SUFFIXES, stem_and_suffix

_ROWS_AT_ONCE = 1 << 16


def check_path(path: str | os.PathLike[str]) -> None:
    """Refuses the name of a format that is not written, before the work is done."""
    _, suffix = stem_and_suffix(Path(path))
    if suffix in (*SUFFIXES, *FOREIGN) and suffix not in ("", ".tsv", ".txt", *_WRITERS):
        raise UserError(f"{path}: {suffix} files are not written; use .tsv, {', '.join(_WRITERS)}")


def write_table(table: pa.Table, path: str | os.PathLike[str]) -> None:
    """Writes the format that the name ends in, or else TSV. A further `.gz` compresses it."""
    check_path(path)
    writer = _WRITERS.get(stem_and_suffix(Path(path))[1], write_tsv)
    with replacing(path) as file:
        if os.fspath(path).endswith(".gz"):
            with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
                writer(table, cast(BinaryIO, packed))
        else:
            writer(table, file)


def write_tsv(table: pa.Table, file: BinaryIO) -> None:
    """A header, then the rows, without quoting. A null is an empty cell; see `tsv_escapes` for the rest."""
    file.write("\t".join(table.column_names).encode() + b"\n")
    tab, newline, nothing = text_array(["\t", "\n", ""])
    for batch in table.to_batches(_ROWS_AT_ONCE):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), tab, null_handling="replace")
        file.write(text_bytes(pc.binary_join_element_wise(lines, nothing, newline)).data)


def _cells(column: pa.Array) -> pa.Array:
    plain = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return tsv_escapes.escape(plain.cast(pa.large_string()))


def _parquet(table: pa.Table, file: BinaryIO) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, file)


def _json(table: pa.Table, file: BinaryIO) -> None:
    file.write(json.dumps(table.to_pylist(), ensure_ascii=False).encode() + b"\n")


def _json_lines(table: pa.Table, file: BinaryIO) -> None:
    file.writelines(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in table.to_pylist())


_WRITERS = {
    ".csv": spreadsheets.write_csv,
    ".xlsx": spreadsheets.write_xlsx,
    ".parquet": _parquet,
    ".json": _json,
    ".jsonl": _json_lines,
}
