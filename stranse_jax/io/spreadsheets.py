"""Tables for spreadsheets, in which the user's text must stay text."""

import codecs
import datetime
import io
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import to_numpy
from stranse_jax.io.delimited import may_be_merged_rows

_MOST_ROWS = 1_048_575
_MOST_CELL_LENGTH = 32_767

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?)"
)
_HARMLESS = r"^(0|-?[1-9][0-9]{0,10}|TRUE|FALSE)$"
"""What a spreadsheet converts, but shows and saves as it was."""
_ALTERED = {
    # Where lists are separated by semicolons, a cell starts after each.
    "run it as a formula": r"^\s*[=+@-]|[;\t\n]\s*[=+@-]",
    "turn it into a number": r"^[(\p{Sc} ]*[.,]?\p{Nd}[\p{Nd}., ]*(e[+-]?\d+)?[ %)\p{Sc}-]*$",
    "turn it into a date or a time": (
        rf"^\d+([-/.:, t]+\d+)+ ?([ap]m?|z)?$|^\d+ [ap]m?$"
        rf"|^\d+[-/. ]*{_MONTH}([-/., ]*\d+)?$|^{_MONTH}([-/., ]*\d+)+$"
    ),
    "turn it into a truth value": "^(true|false)$",
    "drop some of its characters": r"^'|[\x00-\x08\x0b-\x1f]",
}


def write_csv(table: pa.Table, file: BinaryIO) -> None:
    """Writes CSV, unless a spreadsheet would run or alter one of its cells."""
    for column in table.columns:
        plain = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_string(plain) or pa.types.is_large_string(plain):
            _refuse_altered(column.cast(plain), table.num_columns)
    text = io.BytesIO()
    arrow_csv.write_csv(table, text)
    content = text.getvalue()
    if not content.isascii():  # Without the mark, Excel reads the file in a local encoding.
        file.write(codecs.BOM_UTF8)
    file.write(content)


def _refuse_altered(texts: pa.ChunkedArray, width: int) -> None:
    risky = ~to_numpy(pc.match_substring_regex(texts, _HARMLESS))
    faults = {
        f"a spreadsheet would {harm}": to_numpy(pc.match_substring_regex(texts, pattern, ignore_case=True))
        for harm, pattern in _ALTERED.items()
    }
    faults["it would look like two rows that stray quotes join"] = may_be_merged_rows(texts, ",", width)
    for fault, found in faults.items():
        if (found & risky).any():
            label = texts[int((found & risky).argmax())].as_py()
            raise UserError(
                f"a CSV file cannot hold {label[:80]!r}: {fault}; use .xlsx, or .tsv for programs"
            )


def write_xlsx(table: pa.Table, file: BinaryIO) -> None:
    """Writes a workbook of one sheet, whose texts are never formulas, links or numbers."""
    import xlsxwriter

    if len(table) > _MOST_ROWS:
        raise UserError(f"a sheet holds {_MOST_ROWS:,} rows, not {len(table):,}; use .parquet or .tsv")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"nan_inf_to_errors": True}) as book:
        book.set_properties(
            {"created": datetime.datetime(2000, 1, 1)}
        )  # The same table gives the same bytes.
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        for place, name in enumerate(table.column_names):
            if sheet.write_column(0, place, [name, *table[name].to_pylist()]):
                raise UserError(
                    f"a sheet's cell holds {_MOST_CELL_LENGTH:,} characters; use .parquet or .tsv"
                )
    file.write(content.getvalue())


def _write_text(sheet: Any, row: int, column: int, text: str, *_: Any) -> int:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)
