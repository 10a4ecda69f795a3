"""Conversions to and from Arrow that leave pandas alone.

Where pandas is installed, `pa.array`, `pa.scalar` and `to_numpy` import it, and that takes longer than
answering a query.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Column = pa.Array | pa.ChunkedArray


def text_array(texts: Sequence[str]) -> pa.Array:
    """Python strings as an Arrow array."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def text_column(texts: Sequence[str]) -> pa.ChunkedArray:
    """Python strings as a column of a table."""
    return pa.chunked_array([text_array(texts).cast(pa.string())])


def prefixed(prefix: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_replace_slice(column, 0, 0, prefix)


def from_mask(mask: np.ndarray) -> pa.Array:
    """NumPy booleans as an Arrow array."""
    return pa.Array.from_buffers(
        pa.bool_(), len(mask), [None, pa.py_buffer(np.packbits(mask, bitorder="little"))]
    )


def text_bytes(texts: pa.Array) -> np.ndarray:
    """The UTF-8 of an array of large strings, end to end, without a copy."""
    _, ends, text = texts.buffers()
    if not len(texts) or not text:
        return np.empty(0, np.uint8)
    offsets = np.frombuffer(ends, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(text, np.uint8)[offsets[0] : offsets[-1]]


EMPTY = text_array([""]).cast(pa.string())[0]


def to_numpy(column: Column) -> np.ndarray:
    """Numbers or booleans as a new array. A null is -1 among integers, NaN among floats, and else false."""
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.int8())) == 1
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    kind, missing = ("float", np.nan) if pa.types.is_floating(array.type) else ("int", -1)
    dtype = np.dtype(f"{kind}{array.type.bit_width}")
    if array.null_count == len(array):
        return np.full(len(array), missing, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize).copy()
    if array.null_count:
        values[to_numpy(array.is_null())] = missing
    return values


def take(column: Column, rows: np.ndarray) -> Column:
    """The given rows of a column."""
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return column.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def coded(texts: pa.Array, rows: np.ndarray) -> pa.Array:
    """`take` as a dictionary array, which holds each text once."""
    ids = pa.Array.from_buffers(
        pa.int32(), len(rows), [None, pa.py_buffer(np.ascontiguousarray(rows, np.int32))]
    )
    return pa.DictionaryArray.from_arrays(ids, texts, safe=False)


def matches(column: Column, *texts: str) -> Column:
    """Whether each cell equals one of a few texts."""
    wanted = text_array(texts).cast(column.type)
    return pc.equal(column, wanted[0]) if len(texts) == 1 else pc.is_in(column, wanted)


def null_where(column: Column, *texts: str) -> Column:
    """The column with nulls in place of a few texts."""
    return pc.if_else(matches(column, *texts), pa.nulls(1, column.type)[0], column)


def is_one_of(column: Column, *texts: str) -> np.ndarray:
    """`matches` as a NumPy mask."""
    return to_numpy(matches(column, *texts))


def positions(texts: Column, known: Column) -> np.ndarray:
    """Where each text first stands in `known`, or -1."""
    return to_numpy(pc.index_in(texts.cast(known.type), known, skip_nulls=True))
