"""Tables of labels become arrays of ids."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph import limits
from stranse_jax.graph.arrow import positions, take, to_numpy
from stranse_jax.graph.spelling import canonical, is_ascii
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.progress import log


def index_tables(
    tables: Sequence[pa.Table], *, exact: bool = False
) -> tuple[Vocabulary, Vocabulary, list[np.ndarray]]:
    """The sorted entities and relations of all `tables`, and the rows of each as ids.

    Args:
        exact: Whether the spellings of one label stay apart. Otherwise one stands for all.
    """
    limits.check("triples", sum(map(len, tables)))
    relations, links = _encode("relations", tables, ["relation"], exact)
    entities, ends = _encode("entities", tables, ["head", "tail"], exact)
    triples = np.stack([ends[0], links[0], ends[1]], axis=1)
    parts = np.split(triples, np.cumsum([len(table) for table in tables])[:-1])
    return Vocabulary("entity", entities), Vocabulary("relation", relations), parts


def _encode(
    what: str, tables: Sequence[pa.Table], roles: list[str], exact: bool
) -> tuple[pa.Array, np.ndarray]:
    """The distinct labels in order, and the id of every cell, in a row for each role."""
    cells = pa.chunked_array(
        [chunk for role in roles for table in tables for chunk in table[role].chunks], pa.string()
    )
    if cells.nbytes > np.iinfo(np.int32).max:
        cells = cells.cast(pa.large_string())
    chunks = cells.dictionary_encode().chunks
    labels = chunks[-1].dictionary
    limits.check(what, len(labels))
    order = pc.sort_indices(labels)
    ids: np.ndarray = np.empty(len(labels), np.int32)
    ids[to_numpy(order)] = np.arange(len(labels), dtype=np.int32)
    labels = labels.take(order)
    ids = np.concatenate([ids[to_numpy(chunk.indices)] for chunk in chunks]).reshape(len(roles), -1)
    return (
        (labels, ids)
        if exact or is_ascii(labels)
        else _merge_spellings(what, labels, ids, list(map(len, tables)))
    )


def _merge_spellings(
    what: str, labels: pa.Array, ids: np.ndarray, sizes: list[int]
) -> tuple[pa.Array, np.ndarray]:
    """Of a label's spellings, the one that the first table uses most is kept; then the next table decides."""
    forms = canonical(labels)
    groups = positions(forms, forms)
    if (groups == np.arange(len(labels))).all():
        return labels, ids
    parts = np.split(ids, np.cumsum(sizes)[:-1], axis=1)
    uses = [np.bincount(part.ravel(), minlength=len(labels)) for part in parts]
    ties = np.arange(len(labels))  # They are broken before a later table is asked, which may be the test.
    by_use = np.lexsort([key for used in uses[::-1] for key in (np.where(used, ties, 0), -used)])
    kept = np.sort(by_use[np.unique(groups[by_use], return_index=True)[1]])
    new_ids = np.empty(len(labels), np.int32)
    new_ids[groups[kept]] = np.arange(len(kept), dtype=np.int32)
    log.info(
        "%s %s differ from others only in how Unicode spells them, and count as those",
        f"{len(labels) - len(kept):,}",
        what,
    )
    return take(labels, kept), new_ids[groups][ids]
