"""Triples as text beside exported vectors: escaped head, relation and tail on each line, with tabs."""

import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import Column, take, text_array, to_numpy
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.relabel import label_ids
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.formats.escaping import escape
from stranse_jax.io.formats.vector_text import lines

_ROWS_AT_ONCE = 1 << 18


def pieces(graph: Graph, split: str) -> Iterator[bytes]:
    """The lines of a split's true triples, some at a time."""
    entities, relations, triples = (
        escape(graph.entities.labels),
        escape(graph.relations.labels),
        graph.splits[split],
    )
    for start in range(0, len(triples), _ROWS_AT_ONCE):
        yield lines(
            list(map(take, (entities, relations, entities), triples[start : start + _ROWS_AT_ONCE].T))
        )


def read(path: Path, graph: Graph) -> np.ndarray:
    """The file's triples in the graph's ids, with −1 for a label that the graph lacks."""
    from pyarrow import csv

    columns = dict.fromkeys(("head", "relation", "tail"), pa.large_string())
    try:
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=list(columns)),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=columns),
        )
    except pa.ArrowInvalid as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} should list the facts that the vectors were trained on: {cause}") from None
    heads, tails = np.split(_ids(pa.chunked_array(table[0].chunks + table[2].chunks), graph.entities), 2)
    return np.stack([heads, _ids(table[1], graph.relations), tails], axis=1).astype(np.int32)


def _ids(cells: Column, vocabulary: Vocabulary) -> np.ndarray:
    """Labels count with their escapes undone, or as they are if more of them match so."""
    written = pc.unique(cells)
    unescaped = text_array([urllib.parse.unquote(label) for label in written.to_pylist()])
    ids = max(
        (label_ids(x, vocabulary) for x in (unescaped, written)), key=lambda x: np.count_nonzero(x >= 0)
    )
    return ids[to_numpy(pc.index_in(cells, written))]
