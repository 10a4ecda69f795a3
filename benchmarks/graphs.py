"""Generated graphs. Their triples are random, so they show speed and say nothing about quality."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_AT_ONCE = 1_000_000


class Shape(NamedTuple):
    """An id is its table's length times a uniform number to a power, so a higher power makes larger hubs."""

    entities: int
    relations: int
    triples: int
    entity_power: int = 2
    relation_power: int = 2


def generate(shape: Shape) -> Iterator[np.ndarray]:
    """Pieces of a graph. The first heads go through all entities, so that each is used."""
    rng, sizes = np.random.default_rng(0), [shape.entities, shape.relations, shape.entities]
    powers = [shape.entity_power, shape.relation_power, shape.entity_power]
    for start in range(0, shape.triples, _AT_ONCE):
        rows = np.arange(start, min(start + _AT_ONCE, shape.triples))
        piece = (rng.random((len(rows), 3)) ** powers * sizes).astype(np.int32)
        piece[:, 0] = np.where(rows < shape.entities, rows, piece[:, 0])
        yield piece


def labels(kind: str, ids: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(f"{kind}_", pa.array(ids).cast(pa.string()), "")


def write(path: Path, shape: Shape) -> None:
    """One TSV file, without a header."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        for piece in generate(shape):
            columns = map(labels, ("entity", "relation", "entity"), piece.T)
            pyarrow.csv.write_csv(pa.table(list(columns), ["head", "relation", "tail"]), file, options)
