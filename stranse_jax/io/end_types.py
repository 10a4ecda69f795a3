"""Ids that are unique only among the entities of one type."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import matches, positions, prefixed
from stranse_jax.io.cells import Cells
from stranse_jax.io.column_flag import ENDS, Places
from stranse_jax.io.header_synonyms import id_space, plain, undecorated
from stranse_jax.progress import log


def with_id_spaces(cells: Cells, found: Places) -> Cells:
    """Where Neo4j's header puts one id in two spaces, every label gets its space before it: `Bird:7`."""
    spaces = [id_space(cells.header[found[end]]) if cells.header else None for end in ENDS]
    heads, tails = (cells.columns[found[end]] for end in ENDS)
    if spaces[0] == spaces[1] or not (positions(heads, tails) >= 0).any():
        return cells
    columns = list(cells.columns)
    for end, space in zip(ENDS, spaces, strict=True):
        if space:
            columns[found[end]] = prefixed(f"{space}:", columns[found[end]])
    log.info(
        "%s: heads and tails use the same ids, so each label starts with its ID space", cells.origin.name
    )
    return dataclasses.replace(cells, columns=columns)


def warn_of_shared_labels(cells: Cells, found: Places) -> None:
    """Where columns such as `x_type` and `y_type` give one label several types, it joins different things."""
    header = cells.header or ()
    typed = {plain(cell): column for cell, column in zip(header, cells.columns, strict=False)}
    stems = [undecorated(header[found[end]])[0].removesuffix("index") for end in ENDS] if header else []
    for word in "type", "category", "kind":
        if stems and all(stem + word in typed for stem in stems):
            labels = _joined([cells.columns[found[end]] for end in ENDS])
            types = _joined([typed[stem + word] for stem in stems])
            given = pc.invert(matches(types, ""))
            _warn(cells, labels.filter(given), types.filter(given))
            return


def _joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())


def _warn(cells: Cells, labels: pa.ChunkedArray, types: pa.ChunkedArray) -> None:
    first, kinds = positions(labels, labels), positions(types, types)
    if len(clashes := np.flatnonzero(kinds != kinds[first])):
        row = int(clashes[0])
        log.warning(
            "%s: %s labels have several types, such as %r (%s and %s), and each becomes one entity; "
            "if they are different things, give --columns with columns that tell them apart",
            cells.origin.name,
            f"{len(np.unique(first[clashes])):,}",
            labels[row].as_py(),
            types[int(first[row])].as_py(),
            types[row].as_py(),
        )
