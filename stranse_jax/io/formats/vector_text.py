"""Rows of float32 numbers as text, written and read by Arrow in batches. They come back exactly."""

import dataclasses
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import Column, take, text_array, to_numpy

_NUMBERS_AT_ONCE = 1 << 20
_BLOCK_BYTES = 1 << 22


def lists(table: np.ndarray) -> pa.Array:
    """Each row of an array as a list, nested as deep as the row has axes."""
    values = pa.array(table.ravel())
    for size in reversed(table.shape[1:]):
        values = pa.LargeListArray.from_arrays(np.arange(0, len(values) + 1, size), values)
    return values


def lines(columns: Sequence[Column], delimiter: str = "\t") -> bytes:
    """Columns of text side by side."""
    cells = [column.cast(pa.large_string()) for column in columns]
    joined = pc.binary_join_element_wise(*cells, text_array([delimiter])[0])
    return "".join(f"{line}\n" for line in joined.to_pylist()).encode()


def number_lines(rows: np.ndarray, delimiter: str = "\t", labels: Column | None = None) -> Iterator[bytes]:
    """A line for each row, after its label if there are any, with the fewest digits that tell each number.

    >>> list(number_lines(np.array([[0.1, -2], [1e-9, 0]], np.float32), " ", text_array(["a", "b"])))
    [b'a 0.1 -2\\nb 1e-9 0\\n']
    """
    step = max(1, _NUMBERS_AT_ONCE // rows.shape[1])
    for start in range(0, len(rows), step):
        numbers = lists(rows[start : start + step]).cast(pa.large_list(pa.string()))
        first = [] if labels is None else [labels[start : start + step]]
        yield lines([*first, pc.binary_join(numbers, delimiter)], delimiter)


def first_lines(path: Path) -> tuple[str, str]:
    """The first two lines of a file, gzipped or not, without their endings."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", "replace") as text:
            return text.readline(_BLOCK_BYTES).rstrip("\n"), text.readline(_BLOCK_BYTES).rstrip("\n")
    except OSError as error:
        raise _unreadable(path, error) from None


@dataclasses.dataclass(frozen=True)
class NumberFile:
    """A file whose rows all look like its first.

    Attributes:
        first: That row. It may end in a delimiter, as the rows of C programs do.
        labelled: Whether a row starts with a word.
        skip: The number of lines above it.
    """

    path: Path
    first: str
    labelled: bool = False
    skip: int = 0

    @property
    def delimiter(self) -> str:
        return "\t" if "\t" in self.first else " "

    @property
    def size(self) -> int:
        """How many numbers a row has."""
        return self.first.rstrip(self.delimiter).count(self.delimiter) + 1 - self.labelled

    def batches(self) -> Iterator[tuple[pa.Array, np.ndarray]]:
        """The first cells and the numbers of some rows at a time. Words are bytes: not all are UTF-8."""
        line = self.skip + 1
        for batch in self._parsed():
            columns = batch.columns[self.labelled :][: self.size]
            numbers = np.stack([column.to_numpy(zero_copy_only=False) for column in columns], axis=1)
            filled = np.any([to_numpy(column.is_valid()) for column in batch.columns], axis=0)
            if (faulty := filled & ~np.isfinite(numbers).all(axis=1)).any():
                raise UserError(
                    f"{self.path}, line {line + faulty.argmax()}: a number is missing or not finite"
                )
            line += len(batch)
            yield take(batch[0], np.flatnonzero(filled)), numbers[filled]

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        """Arrow numbers the rows only on one thread, and the numbers hold only if it keeps empty lines."""
        from pyarrow import csv

        types = [pa.binary()] * self.labelled + [pa.float32()] * self.size
        types += [pa.null()] * (self.first.count(self.delimiter) + 1 - len(types))
        columns = {str(place): kind for place, kind in enumerate(types)}
        options = (
            csv.ReadOptions(
                use_threads=False, block_size=_BLOCK_BYTES, skip_rows=self.skip, column_names=list(columns)
            ),
            csv.ParseOptions(delimiter=self.delimiter, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=columns, null_values=[""], strings_can_be_null=True),
        )
        try:
            with csv.open_csv(self.path, *options) as reader:
                yield from reader
        except (OSError, pa.ArrowException) as error:
            raise _unreadable(self.path, error) from None


def _unreadable(path: Path, error: Exception) -> UserError:
    cause = " ".join(str(error).split())
    if found := re.search(r"Row #(\d+): (.{,100})", cause):
        return UserError(f"{path}, line {found[1]}: {found[2]}")
    return UserError(f"{path}: cannot be read: {cause}")
