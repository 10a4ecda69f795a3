"""Tables of results as files. Labels stay text, and exactly the user's text, in each format."""

import json
import os
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.files import replacing
from stranse_jax.graph.arrow import text_array, text_bytes

_ROWS_AT_ONCE = 1 << 16
_MOST_SHEET_ROWS = 1_048_575
_MOST_CELL_LENGTH = 32_767


def check_path(path: str | os.PathLike[str]) -> None:
    """Refuses a name that `write_table` would refuse, before the work is done."""
    if Path(path).suffix.lower() == ".csv":
        raise UserError(
            f"{path}: a spreadsheet turns labels in a CSV into numbers or formulas; use .xlsx or .tsv"
        )


def write_table(table: pa.Table, path: str | os.PathLike[str]) -> None:
    """Writes Parquet, JSON or a workbook if the name ends in .parquet, .json or .xlsx, and otherwise TSV."""
    check_path(path)
    writer = {".parquet": _parquet, ".json": _json, ".xlsx": _xlsx}.get(Path(path).suffix.lower(), write_tsv)
    with replacing(path) as file:
        writer(table, file)


def write_tsv(table: pa.Table, file: BinaryIO) -> None:
    r"""A header, then the rows, without quoting. A null is an empty cell.

    A cell that holds a tab or a line break is written as a JSON string after a space, which no label starts
    with: ` "a\tb"`.
    """
    file.write("\t".join(table.column_names).encode() + b"\n")
    tab, newline, nothing = text_array(["\t", "\n", ""])
    for batch in table.to_batches(_ROWS_AT_ONCE):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), tab, null_handling="replace")
        file.write(text_bytes(pc.binary_join_element_wise(lines, nothing, newline)).data)


def _cells(column: pa.Array) -> pa.Array:
    text = (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).cast(
        pa.large_string()
    )
    if text_bytes(text).min(initial=255) > ord("\r"):
        return text
    broken = pc.match_substring_regex(text, "[\t\n\r]")
    escaped = [f" {json.dumps(cell, ensure_ascii=False)}" for cell in text.filter(broken).to_pylist()]
    return pc.replace_with_mask(text, broken, text_array(escaped))


def _parquet(table: pa.Table, file: BinaryIO) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, file)


def _json(table: pa.Table, file: BinaryIO) -> None:
    file.write(json.dumps(table.to_pylist(), ensure_ascii=False).encode() + b"\n")


def _xlsx(table: pa.Table, file: BinaryIO) -> None:
    import xlsxwriter

    if len(table) > _MOST_SHEET_ROWS:
        raise UserError(f"a sheet holds {_MOST_SHEET_ROWS:,} rows, not {len(table):,}; use .parquet or .tsv")
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)  # never a formula, a link or a number
        for place, name in enumerate(table.column_names):
            if sheet.write_column(0, place, [name, *table[name].to_pylist()]):
                raise UserError(
                    f"a sheet's cell holds {_MOST_CELL_LENGTH:,} characters; use .parquet or .tsv"
                )
