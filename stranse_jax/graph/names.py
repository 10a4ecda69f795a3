"""Readable names for a graph's labels."""

import dataclasses
from pathlib import Path
from typing import Any

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import Graph
from stranse_jax.io.folders import find_file
from stranse_jax.io.lists import read_pairs
from stranse_jax.io.table import is_path
from stranse_jax.progress import log


def with_folder_names(graph: Graph, folder: Path, encoding: str) -> Graph:
    """The graph with the names that its folder holds, if any."""
    for field, stem in ("entities", "names"), ("relations", "relation_names"):
        if path := find_file(folder, [stem], [".tsv", ".csv", ".parquet"]):
            graph, _ = _named(graph, path, encoding, [field])
    return graph


def with_names(graph: Graph, names: Any, encoding: str) -> Graph:
    """The graph with names from a file or table, for its entities and its relations."""
    if names is None:
        return graph
    graph, count = _named(graph, names, encoding, ["entities", "relations"])
    if not count:
        raise UserError(f"{_title(names)}: names nothing in the graph; each row needs a label, then its name")
    return graph


def _named(graph: Graph, names: Any, encoding: str, fields: list[str]) -> tuple[Graph, int]:
    """The graph with names on the vocabularies in `fields`, and how many things got one."""
    pairs = read_pairs(names, "name", encoding=encoding)
    total = 0
    for field in fields:
        vocabulary = getattr(graph, field).with_names(pairs["label"], pairs["name"])
        if count := len(vocabulary) - vocabulary.names.null_count:
            log.info("%s: names for %s of %s %s", _title(names), f"{count:,}", f"{len(vocabulary):,}", field)
            graph = dataclasses.replace(graph, **{field: vocabulary})
            total += count
    return graph, total


def _title(names: Any) -> str:
    return str(names) if is_path(names) else "the table of names"
