"""Lists of labels, and tables that give each label a name or a type."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, positions, prefixed, take, to_numpy
from stranse_jax.graph.vocabulary import UNKNOWN, Vocabulary
from stranse_jax.io.cells import Cells, Row
from stranse_jax.io.header_synonyms import id_space, plain
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.sample import Sample
from stranse_jax.io.table import read_cells

# Header words, the likeliest first.
_IDS = ("id", "entityid", "relationid", "nodeid", "identifier", "uri", "iri", "curie", "key")
_KEYS = (*_IDS, "entity", "relation", "node", "label", "name")
_VALUES = {
    "name": (
        "name",
        "entityname",
        "relationname",
        "nodename",
        "title",
        "text",
        "label",
        "symbol",
        "description",
    ),
    "type": ("type", "entitytype", "nodetype", "class", "category", "kind", "group", "labels"),
}
_LISTS = (*_KEYS, "labels", "entities", "names", "candidate", "candidates", "head", "tail")
_ID_ENDING = re.compile(r"(?i:(^|[ _.])(id|idx|index|code))$|[a-z]I[dD]$|:ID(\(.*\))?$")
"""As in `node_index`, `geneId` and Neo4j's `bird:ID(Bird)`."""
_VALUE_ENDINGS = {
    "name": re.compile(r"[ _.](name|label)$|[a-z](Name|Label)$"),
    "type": re.compile(r"[ _.]type$"),
}
_NEO4J_TYPES = ":LABEL"


def read_labels(source: Any, *, encoding: str = "utf-8", known: Vocabulary | None = None) -> pa.Array:
    """The labels of a one-column table, in order.

    A first row such as `label` or `entity` is a header, unless `known` has a thing that is so called.
    """

    def is_header(row: Row) -> bool:
        words = [cell for cell in row if cell]
        is_word = len(words) == 1 and plain(words[0]) in _LISTS
        return is_word and (known is None or known.ids(words)[0] == UNKNOWN)

    cells = read_cells(source, is_header, ReadOptions(encoding=encoding), single=True, sheet_by_header=True)
    [labels] = filled_columns(cells, 1, "one label")
    return labels.combine_chunks()


def read_pairs(
    source: Any, value: str, *, encoding: str = "utf-8", known: Sequence[Vocabulary] = ()
) -> pa.Table:
    """Text columns `label` and `value`, which is "name" or "type". A row without a value is left out.

    Args:
        source: A table of two columns, or a table of nodes with more.
        known: Where several columns may hold the labels, the one that has most of these does.
    """
    options = ReadOptions(encoding=encoding, skip_incomplete=True)
    cells = read_cells(source, lambda row: _is_header(row, value), options, sheet_by_header=True)
    filled = [place for place, column in enumerate(cells.columns) if not is_one_of(column, "").all()]
    named = [place for place in _value_places(cells.header or (), value) if place in filled]
    if cells.header and named and len(filled) > 1:
        others = [place for place in filled if place != named[0]]
        keys = [place for place in _key_places(cells.header) if place in others]
        labels, values = _likeliest_labels(cells, [*keys, *others], known)[1], cells.columns[named[0]]
    else:
        labels, values = _without_header(cells, filled, value, known)
    if len(filled) == 2:
        cells.origin.refuse(is_one_of(labels, ""), lambda _: "the label is empty")
    given = np.flatnonzero(~is_one_of(values, "") & ~is_one_of(labels, ""))
    return pa.table({"label": take(labels, given), value: take(values, given)})


def filled_columns(cells: Cells, count: int, meaning: str) -> list[pa.ChunkedArray]:
    """The columns that are not empty, which must number `count`."""
    if not len(cells):
        raise UserError(f"{cells.origin.name}: no rows; expected {meaning} on each")
    filled = [column for column in cells.columns if not is_one_of(column, "").all()]
    if len(filled) != count:
        raise cells.origin.error(0, f"expected {meaning} on each row, found {cells.row(0)}")
    return filled


def is_numbering(column: pa.ChunkedArray) -> bool:
    """Whether a column holds each number from 0 on once, in any order."""
    if not to_numpy(pc.match_substring_regex(column, "^(0|[1-9][0-9]{0,17})$")).all():
        return False
    return np.array_equal(np.sort(to_numpy(column.cast(pa.int64()))), np.arange(len(column)))


def _is_header(row: Row, value: str) -> bool:
    return any(key != other for key in _key_places(row) for other in _value_places(row, value)[:1])


def _key_places(header: Row) -> list[int]:
    words = [plain(cell) for cell in header]
    ids = [place for place, cell in enumerate(header) if _ID_ENDING.search(cell)]
    exact = [[words.index(word) for word in group if word in words] for group in (_IDS, _KEYS)]
    return exact[0] + ids + exact[1]


def _value_places(header: Row, value: str) -> list[int]:
    words = ["labels" if cell.endswith(_NEO4J_TYPES) else plain(cell) for cell in header]
    exact = [words.index(word) for word in _VALUES[value] if word in words]
    return exact + [place for place, cell in enumerate(header) if _VALUE_ENDINGS[value].search(cell)]


def _likeliest_labels(
    cells: Cells, places: list[int], known: Sequence[Vocabulary]
) -> tuple[int, pa.ChunkedArray]:
    """The first of the columns that have most labels of `known`, and its place."""
    choices = [(place, cells.columns[place]) for place in dict.fromkeys(places)]
    for place in places:
        if cells.header and (space := id_space(cells.header[place])):
            choices.append((place, prefixed(f"{space}:", cells.columns[place])))
    return max(
        choices, key=lambda choice: sum((positions(words.labels, choice[1]) >= 0).sum() for words in known)
    )


def _without_header(
    cells: Cells, filled: list[int], value: str, known: Sequence[Vocabulary]
) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """The labels, and the first other column that holds words."""
    if len(filled) < 2 or value != "name":
        filled_columns(cells, 2, f"a label and its {value}")
    key, labels = _likeliest_labels(cells, filled, known)
    others, sample = [place for place in filled if place != key], Sample(cells)
    if value == "name" and len(others) == 1 and is_numbering(cells.columns[others[0]]):
        return labels, labels  # a list of ids for labels that the graph has already
    if len(others) > 1:  # Names tell more things apart than types do.
        others.sort(key=lambda place: (sample.is_number(place), 2 * sample.count(place) < sample.count(key)))
    return labels, cells.columns[others[0]]
