"""Tables whose cells have types: data frames, arrays, lists of rows and Parquet."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import EMPTY, Column
from stranse_jax.io.cells import Cells, IsHeader, Origin
from stranse_jax.io.header_rows import under_header
from stranse_jax.io.json_records import record_cells


def read_parquet(path: Path) -> Cells:
    import pyarrow.parquet

    with pa.input_stream(path) as stream:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(stream.read())).read()
    return _from_arrow(table, str(path), "Parquet")


def read_frame(data: Any, is_header: IsHeader, name: str, header_line: int | None) -> Cells:
    """The cells of a pandas, polars or Arrow table, of an array, or of a list of rows."""
    form = type(data).__name__
    if hasattr(data, "iloc") and data.ndim == 2:
        columns = [_to_arrow(column) for _, column in data.items()]
        if not all(isinstance(label, int) for label in data.columns):
            return _from_arrow(pa.table(columns, [str(label) for label in data.columns]), name, form)
    elif hasattr(data, "schema"):
        return _from_arrow(pa.table(data), name, form)
    elif isinstance(data, list) and data and all(isinstance(row, dict) for row in data):
        return record_cells(data, Origin(name, form, np.arange(len(data)) + 1))
    else:
        columns = [_to_arrow(column) for column in _grid(data, name).T]
    cells = _from_arrow(pa.table(columns, [""] * len(columns)), name, form)
    cells = Cells(cells.origin, cells.columns)
    if header_line is None:
        first = [cell.strip() for cell in cells.row(0)] if len(cells) else []
        header_line = int(is_header(first) and max(map(len, first)) > 1)
    return under_header(cells, is_header, header_line)


def _grid(data: Any, name: str) -> np.ndarray:
    """Rows as a matrix. A flat list is one column."""
    rows = list(data) if isinstance(data, set | frozenset) or hasattr(data, "__next__") else data
    grid = rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object)
    if grid.ndim not in (1, 2):
        raise UserError(f"{name}: expected a path, a table or rows of labels, not this {type(data).__name__}")
    if grid.ndim == 1 and len(grid) and np.ndim(grid[0]):
        row = next((n for n, cells in enumerate(grid) if np.shape(cells) != np.shape(grid[0])), None)
        if row is not None:
            raise UserError(f"{name}, row {row + 1}: expected {len(grid[0])} cells, found {grid[row]!r}")
        return np.array(grid.tolist(), dtype=object)
    return grid if grid.ndim == 2 else grid[:, None]


def _to_arrow(values: Any) -> Column:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types
        objects = np.asarray(values, object)
        texts = objects.astype(str)
        missing = np.isin(texts, ["None", "nan", "<NA>"]) & ~np.vectorize(_is_text)(objects)
        return pa.array(texts, mask=missing)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _from_arrow(table: pa.Table, name: str, form: str) -> Cells:
    """Lists and records are no labels, and neither is the index that pandas stores."""
    kept = [
        position
        for position, field in enumerate(table.schema)
        if not pa.types.is_nested(field.type) and not field.name.startswith("__index_level_")
    ]
    table = table.select(kept)
    columns = [column.cast(pa.string()).fill_null(EMPTY) for column in table.columns]
    return Cells(Origin(name, form, np.arange(len(table)) + 1), columns, table.column_names)
