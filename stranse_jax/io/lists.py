"""Lists of labels, and tables that give each label a name or a type."""

from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, take
from stranse_jax.graph.vocabulary import UNKNOWN, Vocabulary
from stranse_jax.io.cells import Cells, Row
from stranse_jax.io.header_synonyms import plain
from stranse_jax.io.table import read_cells

# Header words, the likeliest first.
_IDS = ("id", "entityid", "relationid", "nodeid", "identifier", "uri", "iri", "key")
_KEYS = (*_IDS, "entity", "relation", "node", "label", "name")
_VALUES = {
    "name": ("name", "entityname", "relationname", "title", "text", "label", "description"),
    "type": ("type", "entitytype", "nodetype", "class", "category", "kind", "group"),
}
_LISTS = (*_KEYS, "labels", "entities", "names", "candidate", "candidates", "head", "tail")


def read_labels(source: Any, *, encoding: str = "utf-8", known: Vocabulary | None = None) -> pa.Array:
    """The labels of a one-column table, in order.

    A first row such as `label` or `entity` is a header, unless `known` has a thing that is so called.
    """

    def is_header(row: Row) -> bool:
        words = [cell for cell in row if cell]
        is_word = len(words) == 1 and plain(words[0]) in _LISTS
        return is_word and (known is None or known.ids(words)[0] == UNKNOWN)

    cells = read_cells(source, is_header, encoding, single=True)
    [labels] = filled_columns(cells, 1, "one label")
    return labels.combine_chunks()


def read_pairs(source: Any, value: str, *, encoding: str = "utf-8") -> pa.Table:
    """Text columns `label` and `value`, which is "name" or "type". A row without a value is left out."""
    cells = read_cells(source, lambda row: bool(_pair_in(row, value)), encoding)
    if places := _pair_in(cells.header or (), value):
        labels, values = (cells.columns[place] for place in places)
    else:
        labels, values = filled_columns(cells, 2, f"a label and its {value}")
    cells.origin.refuse(is_one_of(labels, ""), lambda _: "the label is empty")
    given = np.flatnonzero(~is_one_of(values, ""))
    return pa.table({"label": take(labels, given), value: take(values, given)})


def filled_columns(cells: Cells, count: int, meaning: str) -> list[pa.ChunkedArray]:
    """The columns that are not empty, which must number `count`."""
    if not len(cells):
        raise UserError(f"{cells.origin.name}: no rows; expected {meaning} on each")
    filled = [column for column in cells.columns if not is_one_of(column, "").all()]
    if len(filled) != count:
        raise cells.origin.error(0, f"expected {meaning} on each row, found {cells.row(0)}")
    return filled


def _pair_in(header: Row, value: str) -> tuple[int, int] | None:
    words = [plain(cell) for cell in header]
    pairs = ((key, other) for key in _KEYS for other in _VALUES[value] if key != other)
    return next(((words.index(a), words.index(b)) for a, b in pairs if a in words and b in words), None)
