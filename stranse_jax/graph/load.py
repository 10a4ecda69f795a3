"""Whatever stands for a graph becomes a `Graph`."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.graph.index import index_tables
from stranse_jax.graph.keys import distinct


def load_graph(
    data: Any, *, columns: str | None = None, encoding: str = "utf-8", names: Any = None, seed: int = 0
) -> Graph:
    """Reads a folder of TSV files with three columns."""
    if isinstance(data, Graph):
        return data
    folder = Path(os.environ.get("STRANSE_DATA_DIR", "")) / data
    roles = ["head", "relation", "tail"]
    options = (
        csv.ReadOptions(column_names=roles, encoding=encoding),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=dict.fromkeys(roles, pa.string())),
    )
    tables = [csv.read_csv(next(folder.glob(f"{split}.*")), *options) for split in SPLITS]
    entities, relations, parts = index_tables(tables)
    return Graph(entities, relations, dict(zip(SPLITS, map(distinct, parts), strict=True)))
