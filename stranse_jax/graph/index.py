"""Tables of labels become arrays of ids."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph import limits
from stranse_jax.graph.arrow import to_numpy
from stranse_jax.graph.vocabulary import Vocabulary


def index_tables(tables: Sequence[pa.Table]) -> tuple[Vocabulary, Vocabulary, list[np.ndarray]]:
    """The sorted entities and relations of all `tables`, and the rows of each as ids."""
    limits.check("triples", sum(map(len, tables)))
    relations, links = _encode("relations", [table["relation"] for table in tables])
    entities, ends = _encode("entities", [table[side] for side in ("head", "tail") for table in tables])
    triples = np.stack([ends[: len(links)], links, ends[len(links) :]], axis=1)
    parts = np.split(triples, np.cumsum([len(table) for table in tables])[:-1])
    return Vocabulary("entity", entities), Vocabulary("relation", relations), parts


def _encode(what: str, columns: Sequence[pa.ChunkedArray]) -> tuple[pa.Array, np.ndarray]:
    """The distinct labels in order, and the id of every cell."""
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    if cells.nbytes > np.iinfo(np.int32).max:
        cells = cells.cast(pa.large_string())
    chunks = cells.dictionary_encode().chunks
    labels = chunks[-1].dictionary
    limits.check(what, len(labels))
    order = pc.sort_indices(labels)
    ids = np.empty(len(labels), np.int32)
    ids[to_numpy(order)] = np.arange(len(labels), dtype=np.int32)
    return labels.take(order), np.concatenate([ids[to_numpy(chunk.indices)] for chunk in chunks])
