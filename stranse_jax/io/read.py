"""Triples and queries as tables of text. The keywords `**reading` are the fields of `ReadOptions`."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.graph.arrow import is_one_of, null_where
from stranse_jax.graph.vocabulary import UNKNOWN, Vocabulary
from stranse_jax.io import folders
from stranse_jax.io.column_flag import ColumnFlag
from stranse_jax.io.columns import by_header, find_places, is_queries_header
from stranse_jax.io.facts import Facts, arranged, check_threshold_was_used, table_facts
from stranse_jax.io.header_rows import with_unknown_header
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.sample import Sample
from stranse_jax.io.table import is_path, read_cells

_OPEN = ("", "?")


def read_triples(source: Any, *, known: Vocabulary | None = None, **reading: Any) -> pa.Table:
    """Text columns head, relation and tail, and a boolean `true` if the source marks its triples.

    There is one row for each row of the source that holds a triple, in order, with repeats. The rows are not
    taken for facts, so a low confidence is no question. `known` is that of `read_facts`.

    >>> read_triples([("aspirin", "treats", " pain ", -1)]).to_pylist()
    [{'head': 'aspirin', 'relation': 'treats', 'tail': 'pain', 'true': False}]
    """
    facts = _read(source, ReadOptions(**reading), known, as_facts=False)
    facts.log()
    return facts.table


def read_facts(source: Any, *, known: Vocabulary | None = None, **reading: Any) -> Facts:
    """The facts of a file or of a table in memory, with where each came from.

    Args:
        known: The entities of a model. If it lacks those of the file, and the file stands in the folder of
            another program, the file is read as that folder is.
    """
    return _read(source, ReadOptions(**reading), known, as_facts=True)


def _read(source: Any, options: ReadOptions, known: Vocabulary | None, *, as_facts: bool) -> Facts:
    path = Path(source).expanduser() if is_path(source) else None
    if path and folders.is_openke_file(path):
        return folders.read_in_folder(path, options)
    facts = table_facts(source, options, as_facts=as_facts)
    check_threshold_was_used([facts], options)
    is_foreign = (
        known is not None and len(facts.table) and (known.ids(facts.table["tail"][:1000]) == UNKNOWN).all()
    )
    if path and is_foreign and folders.has_listings(path.parent) and not facts.header:
        return folders.read_in_folder(path, options)
    return facts


def read_queries(source: Any, **reading: Any) -> pa.Table:
    """Text columns head, relation and tail, with one null in each row: the cell that was empty or `?`.

    >>> read_queries([("aspirin", "treats", "?")]).to_pylist()
    [{'head': 'aspirin', 'relation': 'treats', 'tail': None}]
    """
    options = ReadOptions(**reading)
    given = ColumnFlag.parse(options.columns, pair=ROLES[:2])
    cells = read_cells(source, lambda row: given.is_named_in(row) or is_queries_header(row), options)
    if given.words and given.is_numbers and options.header_line is None:
        cells = with_unknown_header(cells)
    if not len(cells):
        found = {}
    elif given.words:
        found = given.places(cells)
    elif cells.header and is_queries_header(cells.header):
        found = by_header(cells, cells.header, Sample(cells))
    elif len(cells.columns) < 3:
        raise cells.origin.error(
            0, f"a query has three cells, one of them empty or '?'; found {cells.row(0)}"
        )
    else:
        found = find_places(dataclasses.replace(cells, ordered=True))
    facts = arranged(cells, found)
    gaps = sum(is_one_of(facts.table[role], *_OPEN).astype(int) for role in ROLES)
    facts.origin.refuse(
        np.not_equal(gaps, 1),
        lambda row: f"a query leaves exactly one cell empty or '?'; found {facts.row(row)}",
    )
    facts.log()
    return pa.table({role: null_where(facts.table[role], *_OPEN) for role in ROLES})
