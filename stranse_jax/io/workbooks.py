"""Excel and OpenDocument workbooks, read by Calamine."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import text_column
from stranse_jax.io.cells import Cells, IsHeader, Origin
from stranse_jax.io.header_rows import under_header
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.sheets import choose_sheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOP_ROWS = 20


def read_workbook(path: Path, is_header: IsHeader, options: ReadOptions, *, by_header: bool) -> Cells:
    """The cells of the one visible sheet that holds data, or of the sheet that `options` name."""
    import python_calamine as calamine

    has_merges = ".ods" not in path.name.lower()  # Calamine cannot tell them there.
    try:
        with pa.input_stream(path) as stream:
            book = calamine.load_workbook(io.BytesIO(stream.read()))
        sheets = {
            about.name: sheet
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and (about.visible == calamine.SheetVisibleEnum.Visible or about.name == options.sheet)
            and (sheet := book.get_sheet_by_name(about.name, load_merged_cells=has_merges)).height
        }
    except calamine.CalamineError as error:
        raise UserError(f"{path}: cannot be read as a workbook: {' '.join(str(error).split())}") from None
    if not sheets:
        raise UserError(f"{path}: no sheet holds data")
    merits = {
        name: (any(is_header([_text(cell).strip() for cell in row]) for row in _top(sheet)), sheet.height)
        for name, sheet in sheets.items()
    }
    name = choose_sheet(path, "sheet", merits, options.sheet, by_header=by_header)
    rows = sheets[name].to_python()
    if has_merges:
        _fill_merged_cells(rows, sheets[name])
    top, left = sheets[name].start or (0, 0)
    origin = Origin(str(path), f"sheet {name!r}", np.arange(len(rows)) + top + 1, first_column=left)
    columns = [text_column(list(map(_text, column))) for column in zip(*rows, strict=True)]
    return under_header(Cells(origin, columns), is_header, options.header_line)


def _fill_merged_cells(rows: list[list[Any]], sheet: Any) -> None:
    """A cell that spans several rows counts in each of them."""
    first_row, first_column = sheet.start
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left == right and top >= first_row and 0 <= left - first_column < sheet.width:
            for row in rows[top - first_row + 1 : bottom - first_row + 1]:
                row[left - first_column] = rows[top - first_row][left - first_column]


def _top(sheet: Any) -> list[list[Any]]:
    return sheet.to_python(nrows=_TOP_ROWS)


def _text(cell: Any) -> str:
    """A workbook keeps every number as a float, and shows a whole one without a point."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
