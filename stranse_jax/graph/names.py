"""Readable names for a graph's labels."""

import dataclasses
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import positions, to_numpy
from stranse_jax.graph.graph import Graph
from stranse_jax.io.lists import read_pairs
from stranse_jax.io.table import find_file, is_path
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


def with_more_names(graph: Graph, names: Any, encoding: str) -> Graph:
    """`with_names`, where a label that is given no name keeps the one that it has."""
    named = with_names(graph, names, encoding)
    for field in "entities", "relations":
        old, new = getattr(graph, field), getattr(named, field)
        if old.names is not None and new is not old:
            both = pc.coalesce(new.names, old.names.cast(new.names.type))
            named = dataclasses.replace(named, **{field: dataclasses.replace(new, names=both)})
    return named


def _named(graph: Graph, names: Any, encoding: str, fields: list[str]) -> tuple[Graph, int]:
    """The graph with names on the vocabularies in `fields`, and how many things got one."""
    pairs = read_pairs(names, "name", encoding=encoding, known=[getattr(graph, field) for field in fields])
    if len(fields) > 1 and _has_ids_of_both(graph, pairs["label"]):
        counts_relations = len(pairs) == len(graph.relations) < len(graph.entities)
        is_called_so = Path(_title(names)).name.lower().startswith("rel")
        fields = ["relations" if counts_relations or is_called_so else "entities"]
    total = 0
    for field in fields:
        vocabulary = getattr(graph, field).with_names(pairs["label"], pairs["name"])
        if count := len(vocabulary) - vocabulary.names.null_count:
            log.info("%s: names for %s of %s %s", _title(names), f"{count:,}", f"{len(vocabulary):,}", field)
            graph = dataclasses.replace(graph, **{field: vocabulary})
            total += count
    return graph, total


def _has_ids_of_both(graph: Graph, labels: pa.ChunkedArray) -> bool:
    """Where entities and relations are both numbered from 0, a file of names is about one of the two."""
    relations = graph.relations.labels
    shared = (positions(relations, graph.entities.labels) >= 0) & (positions(relations, labels) >= 0)
    return bool((shared & to_numpy(pc.ascii_is_decimal(relations))).any())


def _title(names: Any) -> str:
    return str(names) if is_path(names) else "the table of names"
