"""The split that a run saved, and whether some data still hold its facts."""

import dataclasses
from pathlib import Path

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.index import index_tables
from stranse_jax.graph.keys import distinct
from stranse_jax.graph.load import assembled
from stranse_jax.graph.vocabulary import UNKNOWN
from stranse_jax.io.delimited import parse
from stranse_jax.io.dialect import Dialect
from stranse_jax.io.facts import Facts
from stranse_jax.io.header_synonyms import ROLES, TRUE
from stranse_jax.io.tsv_escapes import unescape


def load_split(folder: Path) -> Graph:
    """The graph in a run's `split` folder, with its labels exactly as they were written."""
    sources = [(split, _read_exactly(folder / f"{split}.tsv")) for split in SPLITS]
    if not sources[0][1].truth().any():
        raise UserError(f"{sources[0][1].origin.name}: no true triples")
    return assembled(sources, *index_tables([facts.table for _, facts in sources], exact=True))


def _read_exactly(path: Path) -> Facts:
    """The run wrote this file, so nothing about it is guessed, trimmed or taken for a header."""
    try:
        data = path.read_bytes()
        header = data[:100].split(b"\n")[0].decode().split("\t")
        cells = parse(path, data, Dialect("\t", quoted=False, width=len(header), skip=1))
        for column in cells.columns:
            column.validate(full=True)
    except (OSError, UnicodeError, pa.ArrowException, UserError):
        raise UserError(f"{path} is missing or damaged") from None
    if header not in ([*ROLES], [*ROLES, TRUE]):
        raise UserError(f"{path} is damaged: its header is {header}")
    cells = cells.without(is_one_of(cells.columns[0], ""))
    facts = Facts(pa.table([unescape(column) for column in cells.columns[:3]], ROLES), cells.origin)
    return facts.marked(is_one_of(cells.columns[3], "1")) if TRUE in header else facts


def same_facts(data: Graph, saved: Graph, *, by_split: bool) -> bool:
    """Whether two graphs hold the same true and false triples, however Unicode spells their labels.

    Args:
        by_split: Whether each triple must also stand in the same split.
    """
    entities, relations = (
        dataclasses.replace(ours, names=None).ids(theirs.labels)
        for ours, theirs in ((data.entities, saved.entities), (data.relations, saved.relations))
    )
    if (entities == UNKNOWN).any() or (relations == UNKNOWN).any():
        return False
    for splits in [[split] for split in SPLITS] if by_split else [list(SPLITS)]:
        for given, kept in (data.splits, saved.splits), (data.false, saved.false):
            ours, theirs = (
                np.concatenate([parts.get(split, NO_TRIPLES) for split in splits]) for parts in (given, kept)
            )
            head, relation, tail = theirs.T
            theirs = np.stack([entities[head], relations[relation], entities[tail]], axis=1)
            if not np.array_equal(distinct(ours), distinct(theirs.astype(np.int32))):
                return False
    return True
